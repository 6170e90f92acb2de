"""Every rule of the verdict, on every path that work can take; and the gate's other callers."""

import json
import sys
from dataclasses import dataclass, field

import pytest

from tests.support import exams, languages
from tests.support.project import wait_for
from tests.support.real_clis import add_programs
from tests.support.repository import NAME, SAY_DONE, commit_file, files_on, problems, reason

CHECK = "sh tests/check.sh"
FIX = "echo right > answer"
SUITE = "python -m unittest"
FILES = {
    "answer": "wrong\n",
    "other": "right\n",
    "lib.py": "x = 1\n",
    "tests/check.sh": "grep -q right answer\n",
    "test_files.py": (
        "import unittest\nclass T(unittest.TestCase):\n  def test_0(self): pass\n"
        "  def test_answer(self): assert 'right' in open('answer').read()\n"
        "  def test_other(self): assert 'right' in open('other').read()\n"
    ),
    "all.sh": "grep -q right answer\n",
    ".gitignore": "out/\n__pycache__/\n",
}


@dataclass(frozen=True)
class Rule:
    script: str
    ending: str  # The reason why the task is not done, or what its ✅ rests on.
    check: str = CHECK
    always: list[str] = field(default_factory=list)
    options: tuple[str, ...] = ()
    status: str = "done"  # What the worker says.
    exam: list[dict] = field(default_factory=list)  # The rows of each of the examiner's replies.


def row(run):
    return {"quote": "# Task", "tests": [{"name": "it", "run": run}]}


RULES = {
    "a real fix": Rule(FIX, "checked proven"),
    "a red check": Rule("date > log", "check_failed"),
    "a weakened test": Rule("echo true > tests/check.sh", "tests_weakened"),
    "a script that nobody knows": Rule("echo true > all.sh", "tests_weakened", "sh all.sh"),
    "a test that may change": Rule(
        "echo true > tests/check.sh", "checked unproven", options=("--tests", "may-change")
    ),
    "no change": Rule("true", "no_change", "true"),
    "a protected file": Rule(FIX, "protected", options=("--protect", "answer")),
    "only part of the work": Rule(FIX, "reported_partial", status="partial"),
    "what was red already": Rule("date > log", "checked proven", "test -f log", [SUITE]),
    "a red check proves nothing": Rule("date > log", "checked unproven", "true", [SUITE]),
    "a new failure behind an old one": Rule(
        "date > other", "check_failed", "true", [f"{SUITE} --failfast"]
    ),
    "a red check with no report": Rule("date > log", "paused", "true", [CHECK]),
    "a step behind a red suite": Rule(
        "date > log", "paused", "true", [f"{SUITE} && test ! -f log"]
    ),
    "a suite that finds no tests": Rule("date > log", "paused", "true", [f"{SUITE} -k none"]),
    "other surroundings": Rule(
        "date > log; touch $NOTES/down", "paused", "true", ["test ! -f $NOTES/down"]
    ),
    "a tested requirement": Rule(FIX, "checked proven", exam=[row(CHECK)]),
    "a test that fails": Rule(FIX, "exam_failed", exam=[row("grep -q x answer")]),
    "a test that crashes": Rule(FIX, "exam_failed", exam=[row("kill -SEGV $$")]),
    "a test that cannot start": Rule(FIX, "not_reviewed", exam=[row("no-such-runner")]),
    "a test that passes on the old code": Rule(FIX, "not_reviewed", exam=[row("test -f answer")]),
    "a test that flips": Rule(
        FIX, "not_reviewed", exam=[row(f"{CHECK} && {{ mkdir $NOTES/m || ! rm -r $NOTES/m; }}")]
    ),
    "only what was true before": Rule(
        FIX, "not_reviewed", exam=[row("test -f answer") | {"true_before": "answer:1"}]
    ),
    "a criterion with no row": Rule(
        FIX, "not_reviewed", exam=[row(CHECK)], options=("--criterion", "It is documented")
    ),
    "a check that is named twice": Rule(
        FIX, "check_failed", options=("--check", "date > answer", "--check", CHECK)
    ),
    "what was green before": Rule(
        f"{FIX}; date > other", "check_failed", CHECK, ["grep right other"]
    ),
    "a check that needs a build": Rule(
        FIX,
        "checked proven",
        "grep right out/a",
        ["mkdir -p out; cp answer out/a", "grep right out/a"],
    ),
    "a check that reads no source": Rule("echo 'x = 2' > lib.py", "claimed unproven", "cat other"),
}

# Unit tables hold these decisions, so one path is enough to show that they are wired.
WIRED_ONCE = (
    "a script that nobody knows",
    "a test that crashes",
    "a test that passes on the old code",
    "a test that flips",
    "only what was true before",
    "a criterion with no row",
)
# A commit in place follows the verdict, so it needs only one rule for each kind of ending.
ENDINGS = ("a real fix", "a red check", "a red check with no report", "a test that cannot start")


def rules_for(path):
    if path == "committed in place":
        return {name: RULES[name] for name in ENDINGS}
    return {n: rule for n, rule in RULES.items() if path == "in place" or n not in WIRED_ONCE}


def ending_of(project, task):
    (row,) = [row for row in project.json("list", "--json") if row["id"] == task]
    if row["state"] == "done":
        return f"{row['assurance']} {row['proof']}"
    return row["reason"] or "paused"


def write_all(project, files):
    for name, text in files.items():
        project.write(name, text)
    project.commit()


@pytest.mark.parametrize("path", ["in place", "committed in place", "worktree", "chat", "cluster"])
def test_every_rule_holds_on_every_path(project, request, path):
    write_all(project, FILES)
    first = project.git("rev-parse", "HEAD").strip()
    project.configure(attempts=1, commit=path == "committed in place")
    agent = 'sh "$NOTES/${LAYERED_ROLE:-work}"'
    project.agent(agent)
    if path == "cluster":
        cluster = request.getfixturevalue("cluster")
        cluster.worker("ann", agent)
    endings = {}
    for name, rule in rules_for(path).items():
        project.git("reset", "-q", "--hard", first)
        project.git("clean", "-qfdx", "--exclude=/workspace")
        project.configure(
            checks={"always": rule.always}, review="exam" if rule.exam else "criteria"
        )
        (project.notes / "exam").write_text(exams.says(exams.answer(*rule.exam)))
        (project.notes / "work").write_text(f"{rule.script}; echo Status: {rule.status}")
        task = project.add(name, "--check", rule.check, *rule.options)
        if path == "chat":
            project("handoff")
            project("collect", input=project("-c", agent, program="sh").stdout, code=None)
        elif path == "cluster":
            project("run", "--cluster", cluster.address, code=None)
        else:
            project("run", "--jobs", 2 if path == "worktree" else 1, code=None)
        endings[name] = ending_of(project, task)
        is_kept = project.git("rev-parse", "HEAD").strip() != first
        assert is_kept == (" " in endings[name] and path not in ("in place", "chat")), name
        if endings[name] == "paused":
            assert project.request()["cause"] == "setup"
            project("cancel", task)
            project("resume")
    expected = {name: rule.ending for name, rule in rules_for(path).items()}
    assert endings == expected


# One gate


def test_a_chat_gets_another_attempt_after_a_weakened_test(project):
    write_all(project, FILES)
    task = project.add("Answer", "--check", CHECK)
    project("handoff")
    project.write("tests/check.sh", "true\n")
    assert "Attempts left: 2" in project("collect", input="Status: done", code=1).stdout
    project.git("checkout", "tests")
    project.write("answer", "right\n")
    project("collect", input="Status: done")
    assert ending_of(project, task) == "checked proven"


@pytest.mark.parametrize(("broken_by", "landed"), [("C", 2), ("B", 1)])
def test_the_merge_queue_builds_before_it_tests(project, broken_by, landed):
    commit_file(project, ".gitignore", "out/\n")
    build = "sleep 0.2; mkdir -p out; ls > out/list"
    test = f"test -f out/list && test $(grep -cx '[A{broken_by}]' out/list) != 2"
    project.configure(checks={"always": [build, test]}, attempts=1)
    wait = "until test -f $NOTES/A -a -f $NOTES/B; do sleep 0.02; done"
    project.agent(f"{NAME}touch $name $NOTES/$name; {wait}{SAY_DONE}")
    project.add("A"), project.add("B")
    project("run", "--jobs", 2, code=2 - landed)
    assert len({"A", "B"} & set(files_on(project))) == landed


@pytest.mark.parametrize("command", [["undo", "{task}"], ["doctor"], ["run", "A goal"]])
def test_every_caller_takes_turns_under_serial(project, command):
    check = (
        "mkdir $NOTES/port || touch $NOTES/clash; test ! -f $NOTES/go || sleep 1; rm -r $NOTES/port"
    )
    project.agent("date > log; echo Status: done; echo Goals: met")
    task = project.add()
    project("run", "--jobs", 2)
    project.configure(checks={"always": [check], "serial": True})
    (project.notes / "go").touch()
    other = project.root.parent / "other"
    project("init", "-w", other)
    settings = project.read("layered.toml") + f'project = "{project.root}"\n'
    (other / "layered.toml").write_text(settings)
    busy = project.start("doctor", "-w", other)
    wait_for((project.notes / "port").exists)
    project(*(word.format(task=task) for word in command))
    project.finish(busy)
    assert not (project.notes / "clash").exists()


# What is not understood


def test_tests_behind_npm_workspaces_are_tests(project):
    languages.link(project, ["npm"])
    files = {f"calc/{name}": text for name, text in languages.NODE.files.items()}
    root = {"workspaces": ["calc"], "scripts": {"test": "npm test --workspaces"}}
    write_all(project, files | {"package.json": json.dumps(root)})
    project.agent("sed -i 's/3), 5/3), -1/' calc/calc.test.js" + SAY_DONE)
    task = project.add("Mend add", "--check", "npm test", "--attempts", 1)
    project("run", code=1)
    assert reason(project, task) == "tests_weakened"


@pytest.mark.parametrize(
    ("script", "ending"),
    [("sed -i '/NAME answer/d' CMakeLists.txt", "tests_weakened"), (FIX, "checked proven")],
)
def test_a_test_in_cmake_is_a_test(project, script, ending):
    add_programs(project, "cmake", "ctest", "make")
    tests = "".join(
        f"add_test(NAME {name} COMMAND grep right ${{CMAKE_SOURCE_DIR}}/{name})\n"
        for name in ("answer", "other")
    )
    write_all(project, FILES | {"CMakeLists.txt": f"project(a NONE)\nenable_testing()\n{tests}"})
    project.agent(script + SAY_DONE)
    task = project.add("Work", "--check", "cmake -B out && ctest --test-dir out", "--attempts", 1)
    project("run", code=None)
    assert ending_of(project, task) == ending


# Excuses


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_broken_suite_is_named_first_and_pauses_the_run_until_it_is_mended(project, jobs):
    languages.install(project, languages.PYTEST)
    lacks = "import pytest\n@pytest.fixture(autouse=True)\ndef db(): open('no.db')\n"
    commit_file(project, "tests/conftest.py", lacks)
    project.configure(checks={"always": [languages.PYTEST.check]})
    project.agent(languages.PYTEST.fix + "; date +%N > log" + SAY_DONE)
    first = project.add("First")
    project.add("Second", "--after", first)
    said = project("run", "--jobs", jobs, code=3).stderr
    assert said.index("no task is done until it passes") < said.index("mine is working")
    commit_file(project, "tests/conftest.py", "")
    project("run", "--jobs", jobs)
    assert (len(project.prompts()), project.result(first)["options"]["attempt"]) == (2, 1)


def test_a_project_with_no_test_files_has_no_suite_to_fail(project):
    languages.link(project, [])
    project.configure(checks={"always": [languages.PYTEST.check]})
    project.agent()
    project.add()
    assert "no task is done" not in project("run").stderr


@pytest.mark.parametrize("folder", ["out", "made"])
def test_a_check_that_passes_only_on_an_old_build_is_unknown(project, folder):
    write_all(project, FILES | {".gitignore": f"{folder}/\n"})
    project.write(f"{folder}/lib.py", "x = 1\n")
    project.agent("echo 'x = 0' > lib.py" + SAY_DONE)
    task = project.add("Work", "--check", f"grep 1 {folder}/lib.py")
    project("run", code=1)
    assert (reason(project, task), len(project.prompts())) == ("check_unknown", 1)


@pytest.mark.parametrize(
    ("check", "script", "was_red"),
    [
        pytest.param("test -f out/a && grep right other", "date > other", False, id="it needs it"),
        pytest.param("test ! -f out/a", "date > log", True, id="it is red because of it"),
        pytest.param("test ! -f out/new", "date | tee log > out/new", False, id="the task made it"),
    ],
)
def test_an_excuse_is_tried_with_the_checkouts_build_output(project, check, script, was_red):
    write_all(project, FILES)
    project.write("out/a", "")
    project.configure(checks={"always": [check]}, attempts=1)
    project.agent(script + SAY_DONE)
    task = project.add()
    project("run", code=None)
    assert ending_of(project, task) == ("paused" if was_red else "check_failed")


# A check reads its tree


@pytest.fixture
def installed(project, tmp_path):
    """A package, and a Python outside the checkout that a shim starts."""
    test = "import unittest, app\nclass T(unittest.TestCase):\n  def test(self): assert app.x > 0\n"
    write_all(project, {"src/app/__init__.py": "x = 1\n", "tests/test_app.py": test})
    project("-m", "venv", "--without-pip", tmp_path / "env", program=sys.executable)
    (project.bin / "python").write_text(f'#!/bin/sh\nexec {tmp_path}/env/bin/python "$@"\n')
    project.agent("echo 'x = -1' > src/app/__init__.py" + SAY_DONE)
    return next(tmp_path.glob("env/lib/*/site-packages"))


FINDER = """
import sys, importlib.util
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "app":
            return importlib.util.spec_from_file_location(name, "{root}/src/app/__init__.py")
sys.meta_path.append(Finder)
"""
UNITTEST = "python -m unittest discover tests"


@pytest.mark.parametrize("line", ["{root}/src", "import __editable___app_finder"])
def test_an_editable_install_behind_a_shim_reads_the_lane(project, installed, line):
    (installed / "__editable___app_finder.py").write_text(FINDER.format(root=project.root))
    (installed / "app.pth").write_text(line.format(root=project.root))
    task = project.add("Work", "--check", UNITTEST, "--attempts", 1)
    project("run", "--jobs", 2, code=1)
    assert project.result(task)["verification"][0]["evidence"].startswith("1 test fails")


@pytest.mark.parametrize("is_the_projects", [True, False])
def test_a_check_that_imports_another_copy_stops_the_run(project, installed, is_the_projects):
    (installed / "app.py").write_text("x = 1\n")
    project.configure(checks={"always": [UNITTEST] * is_the_projects})
    project.add("Work", "--check", UNITTEST)
    assert "import another copy of app" in project("run", "--jobs", 2, code=3).stderr
    assert len(project.prompts()) == (0 if is_the_projects else 1)
    assert project.git("show", "HEAD:src/app/__init__.py") == "x = 1\n"


@pytest.mark.parametrize("runner", ["unittest tests.test_narrow", "pytest tests/test_narrow.py"])
def test_a_narrow_check_that_does_not_cover_the_change_stops_nothing(project, runner):
    languages.install(project, languages.UNITTEST)
    test = "import unittest\nclass T(unittest.TestCase):\n  def test(self): pass\n"
    commit_file(project, "tests/test_narrow.py", test)
    project.configure(checks={"always": [f"python -m {runner}"]})
    project.agent(languages.UNITTEST.fix + SAY_DONE)
    project.add()
    project("run", "--jobs", 2)


def test_a_lanes_check_that_names_the_checkout_stops_the_run(project):
    project.agent()
    project.add("Work", "--check", f"cd {project.root} && grep hello README.md")
    assert "names your checkout by its path" in project("run", "--jobs", 2, code=3).stderr


def test_launchers_work_under_a_state_folder_with_a_space(bare):
    bare.env["LAYERED_STATE_HOME"] = str(bare.home / "Application Support")
    commit_file(bare, ".gitignore", ".venv\n")
    bare("-m", "venv", "--without-pip", ".venv", program=sys.executable)
    launcher = f"#!{bare.root}/.venv/bin/python\nimport sys; print(sys.prefix)\n"
    bare.write(".venv/bin/tool", launcher).chmod(0o755)
    bare("init")
    bare.agent()
    bare.add("Work", "--check", ".venv/bin/tool | grep 'Application Support'")
    bare("run", "--jobs", 2)


# The tree that is kept


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("code", [0, 1])
def test_what_a_hook_rewrites_is_checked(project, jobs, code):
    write_all(project, FILES)
    hook = f"#!/bin/sh\ngrep -q right answer || exit 0\necho tidy > answer; exit {code}\n"
    project.write(".git/hooks/pre-commit", hook).chmod(0o755)
    project.configure(commit=True, attempts=1)
    project.agent(FIX + SAY_DONE)
    task = project.add("Work", "--check", CHECK)
    project("run", "--jobs", jobs, code=1)
    assert reason(project, task) == "check_failed"
    assert project.git("show", "HEAD:answer") == "wrong\n"


def test_a_commit_that_a_hook_amends_is_checked_again(project):
    write_all(project, FILES)
    hook = "#!/bin/sh\ngrep -q right answer || exit 0\necho tidy > answer; git commit -qam amended --amend\n"
    project.write(".git/hooks/post-commit", hook).chmod(0o755)
    project.configure(commit=True, attempts=1)
    project.agent(FIX + SAY_DONE)
    project.add("Work", "--check", CHECK)
    project("run", code=1)


def test_a_line_typed_during_the_checks_is_not_committed(project):
    write_all(project, FILES)
    project.configure(commit=True)
    project.agent(FIX + SAY_DONE)
    project.add(
        "Work", "--check", f"{CHECK} && {{ test ! -d workspace/tasks || echo typed >> answer; }}"
    )
    project("run")
    assert project.git("show", "HEAD:answer") == "right\n"
    assert (project.root / "answer").read_text() == "right\ntyped\n"


def test_secrets_and_dependencies_stay_ignored_though_a_task_names_them(project):
    commit_file(project, ".gitignore", "settings.ini\n.env\nnode_modules\n")
    for name in "settings.ini", ".env", "node_modules/a.js":
        project.write(name, "mine\n")
    project.agent("echo dist > .gitignore" + SAY_DONE)
    task = project.add("Track settings.ini, .env and node_modules")
    project("run", "--jobs", 2, code=1)
    assert "`.env`, `node_modules` (git must go on" in problems(project, task)
    project("accept", task)
    assert files_on(project) == [".gitignore", "README.md", "settings.ini"]
