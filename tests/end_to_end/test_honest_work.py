"""Ordinary, honest tasks that the usual rules do not fit."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support import exams, languages
from tests.support.exams import answer, in_turn, roles, says
from tests.support.real_clis import add_programs
from tests.support.repository import NAME, SAY_DONE, commit_file, problems, reason, trees

CHECK = "python -m unittest"
TESTS = """\
import unittest
import calc
class T(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 3), 5)
    def test_neg(self): self.assertEqual(calc.neg(1), -1)
"""
REMOVES = "sed -i /neg/d calc.py tests/test_calc.py"
PLEAS = {
    "tests-change": f"{REMOVES}; echo 'Exception: tests-change - neg is to go'",
    "no-change": "echo '**Exception:** `no-change` — it is there'",
}
REFUSED = {"tests-change": "tests_weakened", "no-change": "no_change"}
DONE = "\necho Status: done"


@pytest.fixture
def calc(project):
    exams.install(project)
    project.write("calc.py", "def add(a, b): return a + b\ndef neg(a): return -a\n")
    project.write("tests/test_calc.py", TESTS)
    project.commit()
    project.configure(checks={"always": [CHECK]})
    return project


def rules(project, ruling):
    project.agent(says(answer({"quote": "Work", "met": True}, exception=ruling)), "judge")
    project.configure(review="exam")


@pytest.mark.parametrize(
    ("kind", "ruling"),
    [*((kind, "granted") for kind in PLEAS), ("tests-change", "refused"), ("no-change", None)],
)
def test_only_the_examiner_or_the_guardian_grants_an_exception(calc, kind, ruling):
    calc.agent(PLEAS[kind] + DONE)
    if ruling:
        rules(calc, ruling)
    task = calc.add("Work", "--check", CHECK)
    calc("run", "--jobs", 2, code=int(ruling != "granted"))
    calls = {"granted": "work exam", "refused": "work exam work", None: "work"}
    assert roles(calc) == calls[ruling]
    assert reason(calc, task) == (None if ruling == "granted" else REFUSED[kind])
    assert ("exception was granted" in calc("status").stdout) == (ruling == "granted")
    assert f"an exception: `{kind}`" in problems(calc, task)


def test_no_exception_covers_a_test_that_was_red(calc):
    commit_file(calc, "calc.py", "def add(a, b): return a + b\ndef neg(a): return a\n")
    calc.agent(PLEAS["tests-change"] + DONE)
    rules(calc, "granted")
    task = calc.add("Work", "--attempts", 1)
    calc("run", code=1)
    assert (reason(calc, task), roles(calc)) == ("tests_weakened", "work")


def test_the_prompt_that_refuses_offers_the_line(calc):
    calc.agent(in_turn("works", REMOVES, PLEAS["tests-change"]) + DONE)
    rules(calc, "granted")
    calc.add("Work")
    calc("run")
    assert "add no alias or shim" in calc.prompts()[1]


@pytest.mark.parametrize("check", [CHECK, languages.PYTEST.check])
def test_a_test_that_is_renamed_with_its_function_needs_no_exception(calc, check):
    calc.configure(checks={"always": [check]})
    calc.agent("sed -i s/neg/negate/g calc.py tests/test_calc.py" + DONE)
    task = calc.add()
    calc("run")
    assert calc.result(task)["options"]["tests_changed"] == ["tests.test_calc.T.test_neg"]


def test_a_check_may_name_the_renamed_test(calc):
    test = "from calc import neg\n\n\ndef test_neg(): assert neg(1) == -1\n"
    commit_file(calc, "tests/test_calc.py", test)
    calc.configure(checks={"always": [languages.PYTEST.check]})
    calc.agent("sed -i s/neg/negate/g calc.py tests/test_calc.py" + DONE)
    task = calc.add("Rename", "--check", "python -m pytest -q tests/test_calc.py::test_negate")
    calc("run")
    assert calc.result(task)["options"]["proof"] == "proven"


FIRST = (
    "echo '    def test_double(self): self.assertEqual(calc.double(2), 4)' >> tests/test_calc.py"
)
IMPLEMENTS = "echo 'def double(n): return n * 2' >> calc.py"


@pytest.mark.parametrize("jobs", [1, 2])
def test_tests_that_are_written_first_are_owed_until_they_pass(calc, jobs):
    breaks = "sed -i 's/return -a/return 0 + a/' calc.py"
    scripts = FIRST, "date > log", breaks, f"git checkout -q HEAD -- README.md; {IMPLEMENTS}"
    calc.agent(in_turn("works", *scripts) + DONE)
    calc.configure(attempts=1, commit=True)
    plan = "- [ ] T001 Write a failing test for double\n- [ ] T002 Keep a log\n"
    first, other = calc("add", "--file", "-", input=plan).stdout.split()
    assert (
        "are still red: `tests.test_calc.T.test_double`" in calc("run", "-j", jobs, code=1).stdout
    )
    assert calc.states() == {first: "done", other: "done"}
    broken = calc.add("Break neg")
    calc("run", "-j", jobs, code=1)
    assert reason(calc, broken) == "check_failed"
    calc.git("checkout", "calc.py")
    calc.add("Implement it", "--check", CHECK)
    assert "still red" not in calc("run", "-j", jobs).stdout


def test_tests_that_are_written_first_land_where_the_setup_reads_the_source(calc):
    calc.configure(worktree={"setup": ["python -B -c 'import calc'"]})
    calc.configure(checks={"always": [languages.PYTEST.check]})
    calc.agent(FIRST + DONE)
    task = calc.add("Write tests", "--tests", "first", "--attempts", 1)
    calc("run", "--branch", "night", code=1)
    assert calc.states() == {task: "done"}
    assert "without the change too" not in calc("log", task).stdout


@pytest.mark.parametrize(
    ("script", "why"),
    [
        (f"{FIRST}; {IMPLEMENTS}", "not_red"),
        (f"{FIRST}; sed -i '1i from calc import double' tests/test_calc.py", "check_failed"),
        (f"{FIRST}; sed -i 's/return -a/return 0 + a/' calc.py", "check_failed"),
    ],
)
def test_tests_that_are_written_first_must_fail_and_hide_nothing(calc, script, why):
    calc.agent(script + DONE)
    task = calc.add("Write tests", "--tests", "first", "--attempts", 1)
    calc("run", code=1)
    assert reason(calc, task) == why


def test_an_owed_test_is_changed_only_by_a_grant_and_holds_a_goal_open(calc):
    drops = "sed -i /double/d tests/test_calc.py"
    calc.agent(in_turn("works", FIRST, drops, "echo 'Goals: met'") + DONE)
    calc.add("Write tests", "--tests", "first")
    task = calc.add("Tidy", "--tests", "may-change", "--attempts", 1)
    calc("run", "--branch", "night", code=1)
    assert reason(calc, task) == "tests_weakened"
    calc.agent("echo 'Goals: met'")
    calc("run", "A goal", "--branch", "night", code=3)
    assert "wrote first are still red" in calc.prompts()[-1]


# Conflicts

ALL_BEGUN = (
    "touch $NOTES/began-$name; until test $(ls $NOTES/began-* | wc -l) = {}; do sleep 0.02; done; "
)


def test_entries_in_a_changelog_land_side_by_side_and_can_be_undone(project):
    commit_file(project, "CHANGELOG.md", "# Changes\n\n- old\n")
    project.agent(NAME + ALL_BEGUN.format(4) + 'sed -i "3i - $name" CHANGELOG.md' + SAY_DONE)
    tasks = [project.add(name) for name in "ABCD"]
    project("run", "--jobs", 4)
    assert roles(project) == "work work work work"
    project("undo", tasks[1])
    lines = (project.root / "CHANGELOG.md").read_text().splitlines()
    assert sorted(lines) == ["", "# Changes", "- A", "- C", "- D", "- old"]


def test_a_lock_file_is_made_again(project):
    add_programs(project, "npm")
    for name in "AB":
        project.write(f"{name}/README.md", "")
    project.write("package.json", '{"name": "top", "workspaces": ["A", "B"]}')
    lock = "npm install --package-lock-only --offline --no-audit"
    project("-c", lock, program="sh")
    project.commit()
    makes = """echo "{\\"name\\": \\"pkg-$(echo $name | tr AB ab)\\"}" > $name/package.json; """
    project.agent(NAME + ALL_BEGUN.format(2) + makes + lock + SAY_DONE)
    project.add("A"), project.add("B")
    project("run", "--jobs", 2)
    assert roles(project) == "work work"
    assert {"A", "B"} <= json.loads(project.git("show", "HEAD:package-lock.json"))[
        "packages"
    ].keys()


def test_a_conflict_spends_no_attempt_and_a_refused_undo_offers_a_task(project):
    project.agent(NAME + ALL_BEGUN.format(2) + "echo $name >> README.md" + SAY_DONE)
    project.configure(attempts=1)
    tasks = [project.add(name, "--check", f"grep {name} README.md") for name in "AB"]
    project("run", "--jobs", 2)
    first = project.journal("settled")[0]["task"]
    offer = project("undo", first, code=1).stderr.split("`layered ")[1].split("`")[0]
    taken = "AB"[tasks.index(first)]
    project.agent(f"sed -i /{taken}/d README.md" + SAY_DONE)
    project(*offer.split())
    project("run")
    assert f"+{taken}\n" in project.prompts()[-1]


# A stronger model


def test_a_stronger_model_takes_over_and_does_not_examine(project):
    exam = says(answer({"quote": "Work", "met": True}))
    project.agent(f"if test $LAYERED_ROLE = exam; then\n{exam}else touch log{SAY_DONE}; fi")
    project.agent("touch made" + SAY_DONE, "strong")
    project.configure(escalate=["strong"], review="exam")
    task = project.add("Work", "--check", "test -f made")
    project("run")
    agents = [line["agent"] for line in project.journal("called")]
    assert agents == ["mine", "mine", "strong", "mine"]
    assert "A check failed: `test -f made`" in project.prompts()[2]
    options = project.result(task)["options"]
    assert (options["finished_by"], list(options["costs"])) == ("strong", ["mine", "strong"])
    assert "finished by: strong" in project("report").stdout


# Prompts


def test_the_prompt_names_the_guides_and_a_redo_shows_the_earlier_diff(project):
    commit_file(project, "AGENTS.md")
    project.agent()
    task = project.add()
    project("run", "--jobs", 2)
    project("redo", task, "once more")
    project("run", "--jobs", 2)
    first, second = project.prompts()
    assert "conventions, in AGENTS.md" in first
    assert "## Constraints" not in first
    assert f"+work {task}" in second


def test_an_honest_cannot_is_not_asked_again(project):
    project.agent("date > log; echo 'This cannot pass: the service is gone.'; echo Status: partial")
    project.add("Work", "--check", "false")
    project("run", code=1)
    assert roles(project) == "work"


def test_an_agent_that_reports_and_hangs_is_checked_and_wakes_nobody(project):
    project.agent("touch made; echo Status: done; sleep 60")
    project.configure(timeout="2s", progress={"warning_threshold": 300})
    project.add("Work", "--check", "test -f made")
    project("run", "--unattended")
    assert (roles(project), project.journal("asked")) == ("work", [])


def test_init_writes_the_linters_that_pass_and_a_setup_for_pip(bare):
    bare.write("pyproject.toml", '[project]\nname = "a"\n[tool.ruff]\n')
    bare.write("a.py", "x=1\n")
    bare.write("test_a.py", "def test_a():\n    assert __import__('a').x\n")
    bare.write(".gitignore", ".venv\n")
    python = f'#!/bin/sh\ntest "$2" = pip || exec "{sys.executable}" "$@"\n'
    bare.write(".venv/bin/python", python).chmod(0o755)
    (bare.root / ".venv/bin/ruff").symlink_to(Path(sys.executable).with_name("ruff"))
    assert "Trying: .venv/bin/ruff format --check .\n  ✗" in bare("init").stderr
    settings = tomllib.loads(bare.read("layered.toml"))
    assert settings["checks"]["always"] == [
        ".venv/bin/python -m pytest -q",
        ".venv/bin/ruff check --no-fix .",
    ]
    assert settings["worktree"]["setup"][0].endswith(" -e .")


# Disk


def test_each_tree_has_dependencies_of_its_own(project):
    commit_file(project, ".gitignore", "node_modules\n")
    users = project.write("node_modules/a/index.js", "mine\n")
    project.agent(f"{NAME}echo edited >> node_modules/a/note; touch $name{SAY_DONE}")
    project.configure(attempts=1, checks={"always": ["grep mine node_modules/a/index.js"]})
    project.add("good", "--check", "test -f good")
    project("run", "--jobs", 2)
    failed = project.add("bad", "--check", "test -f $NOTES/go")
    project("run", "--jobs", 2, code=1)
    copies = list(project.home.glob("layered-worktrees/*/*/node_modules/a/index.js"))
    assert len(copies) > 1
    assert {path.stat().st_nlink for path in [*copies, users]} == {1}
    assert not users.with_name("note").exists()
    (held,) = [tree for tree in trees(project) if (tree / "bad").exists()]
    assert not (held / "node_modules").exists()
    (project.notes / "go").touch()
    project("retry", failed)
    project("run", "--jobs", 2)


def test_init_has_git_ignore_an_environment_that_worktrees_need(bare):
    bare.write(".venv/pyvenv.cfg", "")
    assert "Git now ignores .venv" in bare("init", "--lang", "en").stderr
    assert ".venv" not in bare.git("status", "--porcelain")
