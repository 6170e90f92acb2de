"""Proof that reaches the new code, what must not land, and remarks in every view."""

import pytest

from tests.support import exams, languages
from tests.support.real_clis import require
from tests.support.repository import SAY_DONE, commit_file, problems, reason

ONLY_IMPORTS = (
    "printf 'def double(n):\\n    return n + 2\\n' > calc.py; "
    "printf 'import unittest\\nfrom calc import double\\nclass T(unittest.TestCase):\\n"
    "  def test(self): assert callable(double)\\n' > tests/test_own.py"
)


@pytest.mark.parametrize(("second", "proof"), [("true", "unproven"), (exams.HONEST, "proven")])
@pytest.mark.parametrize("by_chat", [False, True])
def test_a_function_that_no_test_runs_goes_back_once_for_free(project, second, proof, by_chat):
    task = exams.set_up(project, [ONLY_IMPORTS, second], review="criteria", attempts=1)
    if by_chat:
        project("handoff")
        project("-c", ONLY_IMPORTS, program="sh")
        told = project("collect", input="Status: done", code=1).stdout
        project("-c", second, program="sh")
        project("collect", input="Status: done")
    else:
        project("run")
        (__, told) = project.prompts()
    options = project.result(task)["options"]
    assert "No test runs these functions: `double`" in told
    assert (options["proof"], options["attempt"]) == (proof, 1)
    assert ("`double`" in options.get("proof_reason", "")) == (proof == "unproven")


UNTESTED = {
    "NODE": "echo 'exports.half = (a) => a / 2;' >> calc.js",
    "GO": "echo 'func Half(a int) int { return a / 2 }' >> calc.go",
    "RUST": "sed -i '1a pub fn half(a: i32) -> i32 { a / 2 }' src/lib.rs",
}


@pytest.mark.parametrize("name", UNTESTED)
def test_each_language_tells_a_tested_function_from_an_untested_one(project, name):
    language = getattr(languages, name)
    require(languages.is_installed(language), f"{name} is not installed")
    languages.install(project, language)
    project.agent(
        exams.in_turn("works", f"{language.fix}; {UNTESTED[name]}", "true") + "echo Status: done"
    )
    task = project.add("Mend add", "--check", language.check)
    project("run")
    options = project.result(task)["options"]
    assert options["proof"] == "proven"
    assert [one["text"].lower() for one in options["remarks"]] == ["no test runs `half`"]


def test_in_another_language_that_is_skipped_and_said(project):
    commit_file(project, "tests/check.sh", "sh greet.sh | grep hello\n")
    project.agent("echo echo hello > greet.sh" + SAY_DONE)
    task = project.add("Greet", "--check", "sh tests/check.sh")
    project("run")
    assert "not tried in the language of: `greet.sh`" in problems(project, task)


def test_a_secret_goes_back_and_is_in_no_commit_of_the_branch(project):
    project.env["SHOP_KEY"] = "q7Zr2-Lm90x"
    first = 'printf "a\\nKEY=$SHOP_KEY\\n" > .env.local; git add -A; git commit -qm key'
    project.agent(exams.in_turn("works", first, "echo KEY= > .env.local") + "echo Status: done")
    project.configure(checks={"proof": "off"})
    project.add()
    project("run", "--branch", "night")
    assert "`.env.local:2` (the value of a secret" in project.prompts()[1]
    assert "q7Zr2" not in project.git("log", "-p", "night")


def test_conflict_markers_keep_a_task_from_being_done_until_it_is_accepted(project):
    project.agent("printf '<<<<<<< HEAD\\na\\n=======\\n>>>>>>> b\\n' > README.md" + SAY_DONE)
    task = project.add("Work", "--attempts", 1)
    project("run", code=1)
    assert reason(project, task) == "must_not_land"
    assert "`README.md:1` (a conflict marker)" in problems(project, task)
    project("accept", task)
    assert project.states() == {task: "done"}


def test_remarks_reach_every_view_and_one_can_be_turned_off(project, server):
    work = f"{exams.HONEST}echo '# TODO: floats' >> calc.py; touch calc.py.orig"
    task = exams.set_up(project, [work], checks={"no_remarks": ["litter"]})
    project("run")
    remark = {"rule": "stub", "file": "calc.py", "line": 3, "text": "leaves `TODO`"}
    assert project.result(task)["options"]["remarks"] == [remark]
    worth_a_look = project("report").stdout.split("\n## ")[1]
    for text in project.prompts()[1], worth_a_look:
        assert "`calc.py:3`: leaves `TODO`" in text
    files = server.start()(f"/view/tasks/{task}/diff")["files"]
    assert files[0]["remarks"] == [[3, "leaves <code>TODO</code>"]]


def test_a_changed_test_is_called_rewritten_skipped_or_removed(project):
    languages.link(project, [])
    tests = "".join(f"def test_{name}(): assert calc.x == 1\n" for name in "abc")
    commit_file(project, "calc.py", "x = 1\n")
    commit_file(project, "test_calc.py", f"import calc, pytest\n{tests}")
    edit = "/_a/s/1/2/; /_b/i @pytest.mark.skip\n/_c/d"
    project.agent(f"echo 'x = 22 // 11' > calc.py; sed -i '{edit}' test_calc.py" + SAY_DONE)
    task = project.add("Work", "--check", languages.PYTEST.check, "--tests", "may-change")
    project("run")
    for kind, name in zip(["rewritten", "skipped", "removed"], "abc", strict=True):
        assert f"Tests {kind}: `test_calc.test_{name}`" in problems(project, task)
