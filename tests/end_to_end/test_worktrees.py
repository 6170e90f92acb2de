"""Parallel lanes, and the merge queue."""

import os
import signal
import sys

import pytest

from tests.support.project import DONE, is_alive, wait_for
from tests.support.repository import NAME

# On its first attempt each waits for the other, so that both start from the same commit.
TOGETHER = NAME + "touch $NOTES/$name; until test -f $NOTES/a -a -f $NOTES/b; do sleep 0.02; done; "


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def test_tasks_work_at_once_outside_the_project_and_land_in_order(project):
    project.agent(
        TOGETHER
        + "pwd >> $NOTES/folders; cat *.txt > $name.txt 2>/dev/null; echo $name >> $name.txt; echo Status: done"
    )
    a, b = project.add("a", "--check", "test -f a.txt; touch litter"), project.add("b")
    c = project.add("c", "--after", a, "--after", b)
    project.commit()

    project("run", "--jobs", "3")

    assert (project.root / "c.txt").read_text() == "a\nb\nc\n"
    assert str(project.root) not in project.note("folders")
    assert project.git("status", "--porcelain") == ""
    assert project.git("ls-files").split() == [
        "README.md",
        "a.txt",
        "b.txt",
        "c.txt",
        "workspace/.gitignore",
        "workspace/layered.toml",
    ]
    assert "+++ b/b.txt" in project("diff", b).stdout
    assert "a.txt" not in project("diff", b).stdout
    assert f"layered/{c}" in branches(project)
    project("clean")
    assert branches(project) == ["main"]
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_a_conflict_goes_back_on_the_new_base(project):
    project.agent(TOGETHER + "echo $name >> README.md; echo Status: done")
    project.add("a"), project.add("b")

    project("run", "--jobs", "2")

    assert sorted((project.root / "README.md").read_text().split()) == ["a", "b", "hello"]
    assert "conflicts with what has landed: `README.md`" in project.prompts()[2]


def test_two_tasks_that_pass_alone_and_fail_together_do_not_both_land(project):
    project.agent(
        TOGETHER
        + 'test $name = b && until test -f "$HOME/../project/a"; do sleep 0.02; done; echo x > $name; echo Status: done'
    )
    a = project.add("a", "--check", "test ! -f b", "--attempts", "1")
    b = project.add("b", "--check", "true", "--attempts", "1")
    after = project.add("c", "--after", b)

    project("run", "--jobs", "2", code=1)

    assert project.states() == {a: "done", b: "partial", after: "blocked"}
    assert not (project.root / "b").exists()
    result = project.result(b)
    assert (result["status"], result["options"]["reason"]) == ("partial", "red_merge")
    assert f"layered/{b}" in result["problems"][1]["problem"]
    assert f"kept layered/{b}" in project("clean").stdout
    assert "landed as" in project("accept", b).stdout
    assert (project.root / "b").exists()


def test_the_users_edits_stay_and_the_work_gathers_on_a_branch(project):
    project.agent(NAME + "echo $name >> README.md; echo Status: done")
    project.add("b", "--after", project.add("a"), "--check", "grep -x a README.md")
    project.write("README.md", "mine\n")

    run = project("run", "--jobs", "2")

    assert "will not see your uncommitted changes: README.md" in run.stderr
    assert (project.root / "README.md").read_text() == "mine\n"
    assert project.git("stash", "list") == ""
    assert project.git("show", "layered/integration:README.md") == "hello\na\nb\n"
    assert "git merge layered/integration" in run.stdout
    assert "git merge layered/integration" in project("report").stdout
    project("clean")
    assert len(branches(project)) == 4


@pytest.mark.parametrize("stop", ["cancel", "crash"])
def test_stopping_between_the_verdict_and_the_merge(project, stop):
    project.agent(f"touch litter.log; {DONE}")
    project.write(".git/info/exclude", "*.log")  # So the checks must run again in the merge.
    gate = "case $PWD in *_merge) touch $NOTES/merging; until test -f $NOTES/go; do sleep 0.05; done;; esac"
    task = project.add("Work", "--check", gate)
    run = project.start("run", "--jobs", "2")
    wait_for((project.notes / "merging").exists)

    project("cancel", task) if stop == "cancel" else run.kill()

    run.wait(30)
    assert project.states() == {task: "cancelled" if stop == "cancel" else "running"}
    project("clean")
    assert f"layered/{task}" in branches(project)
    (project.notes / "go").touch()
    project("run")
    assert (project.root / "work.txt").exists() == (stop == "crash")
    assert len(project.prompts()) == 1


@pytest.mark.parametrize(
    ("hook", "code"),
    [
        pytest.param(
            "grep -q tidy work.txt || { echo tidy > work.txt; exit 1; }", 0, id="rewrites"
        ),
        pytest.param("echo no way; exit 1", 1, id="rejects"),
    ],
)
def test_the_users_hooks_run(project, hook, code):
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{hook}\n").chmod(0o755)
    project.agent()
    project.add("Work", "--attempts", "2")

    project("run", "--jobs", "2", code=code)

    assert (
        "no way" in project.prompts()[1]
        if code
        else project.git("show", "HEAD:work.txt") == "tidy\n"
    )


def test_setup_copy_and_an_editable_install(project):
    project.write(".gitignore", ".env\nbuilt\n.venv\n")
    project.write("src/app.py", "answer = 1\n")
    project.commit()
    project.write(".env", "x\n")
    project.finish(project.start("-m", "venv", "--without-pip", ".venv", program=sys.executable))
    next(project.root.glob(".venv/lib/*/site-packages")).joinpath("_app.pth").write_text(
        f"{project.root}/src\n"
    )
    project.configure(worktree={"setup": "touch built", "copy": [".env"]})
    project.agent("echo 'answer = 42' > src/app.py; echo Status: done")
    imports = f"{project.root}/.venv/bin/python -B -c 'import app; assert app.answer == 42'"
    project.add("Work", "--check", "test -f .env -a -f built", "--check", imports)

    assert "1 done and proven" in project("run", "--jobs", "2").stdout


@pytest.mark.parametrize("commit", [False, True])
def test_one_lane_edits_in_place_and_commits_only_if_told(project, commit):
    project.configure(commit=commit)
    project.agent(DONE)
    project.write("README.md", "staged by me\n")
    project.git("add", "README.md")
    task = project.add("Work")

    project("run")

    assert project.git("show", "--format=%s", "--name-only").split() == (
        ["Work", "work.txt"] if commit else ["work", "README.md"]
    )
    assert "M  README.md" in project.git("status", "--porcelain")
    assert "+++ b/work.txt" in project("diff", task).stdout


def test_work_never_crosses_to_another_of_the_users_branches(project):
    project.git("checkout", "-qb", "experiment")
    project.write("trial.txt", "x\n")
    project.git("add", "trial.txt"), project.git("commit", "-qm", "trial")
    project.agent(f"git -C {project.root} checkout -q main; {DONE}")
    project.add("On the experiment")
    assert "git merge layered/integration-experiment" in project("run", "--jobs", "2").stdout

    project.add("On main")
    project("run", "--jobs", "2")

    assert project.git("log", "--format=%s", "main").split("\n") == ["On main", "work", ""]


def test_a_killed_executor_among_several_is_replaced(project):
    project.agent(f"mkdir $NOTES/once 2>/dev/null && sleep 60; {DONE}")
    task = project.add()
    run = project.start("run", "--jobs", "3")
    wait_for((project.notes / "once").exists)

    os.kill(project.journal("claimed")[0]["pid"], signal.SIGKILL)

    project.finish(run)
    assert project.states() == {task: "done"}
    assert not any(is_alive(line["pid"]) for line in project.journal("joined"))


def test_a_task_with_a_worktree_is_not_judged_by_the_project_that_a_stranger_was_offered(project):
    project.agent(f"test -f $NOTES/go || sleep 60; {DONE}")
    task, run = project.add(), project.start("run", "--jobs", "2")
    wait_for(project.prompts)
    run.terminate()
    project.finish(run, 130)
    (project.notes / "go").touch()
    lead = project.start("lead")
    wait_for(lambda: len(project.journal("dispatched")) == 2)

    project.start("work")

    project.finish(lead)
    assert project.states() == {task: "done"}
