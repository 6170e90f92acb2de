"""What must not land, and remarks in every view."""

from tests.support import exams, languages
from tests.support.repository import SAY_DONE, commit_file, problems, reason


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
    worth_a_look = project("report").stdout.split("\n## ")[3]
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
