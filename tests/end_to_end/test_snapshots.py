"""Every attempt is a snapshot: diffs, wiped work, and a deleted workspace."""

import pytest

from tests.support.project import DONE
from tests.support.repository import NAME, PAUSE, SAY_DONE, commit_file, problems, reason, run_while


def test_each_task_in_place_keeps_its_own_diff_and_git_is_left_as_it_was(project):
    project.agent(NAME + "echo $name$LAYERED_ATTEMPT >> 笔记.txt" + SAY_DONE)
    project.write("README.md", "staged\n")
    project.git("add", "README.md")
    index = (project.root / ".git/index").read_bytes()
    head = project.git("rev-parse", "HEAD")
    one = project.add("one", "--check", "touch litter; test $LAYERED_ATTEMPT = 2")
    two = project.add("two")
    project("run")
    assert (project.root / ".git/index").read_bytes() == index
    assert (project.git("rev-parse", "HEAD"), project.git("stash", "list")) == (head, "")
    (project.root / "笔记.txt").unlink()
    project.git("gc", "-q", "--prune=now")

    def added(*arguments):
        lines = project("diff", *arguments).stdout.splitlines()
        return [line for line in lines if line.startswith("+")]

    def diffs():
        return added(one), added(one, "--attempt", 2), added(two)

    name = "+++ b/笔记.txt"
    expected = [name, "+one1", "+one2"], [name, "+one2"], [name, "+two1"]
    assert diffs() == expected
    assert project.result(two)["options"]["changed_files"] == ["笔记.txt"]
    assert "changed: `笔记.txt`" in project("report").stdout
    assert project("clean").stdout.endswith(
        "idle worktrees\n"
    )  # Its scratch trees, and no snapshot.
    assert "snapshots of 2 old tasks" in project("clean", "--older-than", "1ms").stdout
    assert project.git("for-each-ref", "refs/layered") == ""
    project.git("gc", "-q", "--prune=now")
    assert diffs() == expected
    assert "笔记.txt" in project("diff", two, "--stat").stdout


def test_under_autocrlf_an_edit_that_is_put_back_is_no_change(project):
    project.git("config", "core.autocrlf", "true")
    (project.root / "README.md").unlink()
    project.git("checkout", "README.md")
    project.agent(
        """case $LAYERED_ATTEMPT in 1) echo x > README.md;; *) printf 'hello\\r\\n' > README.md;; esac"""
        + SAY_DONE
    )
    task = project.add(
        "Work", "--check", "test $LAYERED_ATTEMPT = 2", "--attempts", "2", "--protect", "*.md"
    )
    project("run", code=1)
    assert reason(project, task) == "no_change"


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_large_untracked_file_is_named_and_not_stored_but_it_lands(project, jobs):
    project.agent("head -c 11000000 /dev/zero > big" + SAY_DONE)
    task = project.add()
    project("run", "--jobs", jobs)
    assert project.result(task)["options"]["changed_files"] == ["big"]
    assert (project.root / "big").stat().st_size == 11_000_000
    if jobs == 1:
        assert "too large for a snapshot" in problems(project, task)
        assert project("diff", task).stdout == ""


def test_an_edit_that_git_was_told_to_overlook_is_seen(project):
    project.write(".git/hooks/pre-commit", "#!/bin/sh\n").chmod(0o755)
    project.agent("git update-index --assume-unchanged README.md; echo x >> README.md" + SAY_DONE)
    project.add()
    project("run", "--jobs", 2)
    assert project.git("show", "HEAD:README.md") == "hello\nx\n"


LONG = "".join(f"line {n}\n" for n in range(20))


@pytest.mark.parametrize(
    "wipe",
    [
        "git reset -q --hard",
        "git stash -q",
        "git checkout -- .; echo more >> long.txt",
    ],
)
def test_wiping_the_users_edits_is_not_done_and_restore_brings_them_back(project, wipe):
    commit_file(project, "long.txt", LONG)
    project.write("long.txt", "mine\n" + LONG)
    project.agent(f"{wipe}; {DONE}")
    task = project.add()
    project("run", code=1)
    assert (reason(project, task), len(project.prompts())) == ("wiped", 1)
    assert "restored long.txt" in project("restore").stdout
    tail = "more\n" if "more" in wipe else ""
    assert (project.root / "long.txt").read_text() == "mine\n" + LONG + tail
    assert (project.root / "work.txt").exists()
    assert "Nothing to restore" in project("restore").stdout


@pytest.mark.parametrize(
    ("commit", "wipe"), [(False, "git clean -qf"), (True, "git reset -q --hard HEAD~")]
)
def test_wiping_an_earlier_tasks_work_is_not_done(project, commit, wipe):
    project.configure(commit=commit)
    project.agent(NAME + f"test $name = two && {wipe}; echo $name > $name.txt" + SAY_DONE)
    one, two = project.add("one"), project.add("two")
    project("run", code=1)
    assert project.states() == {one: "done", two: "partial"}
    project("restore", two)
    assert (project.root / "one.txt").read_text() == "one\n"


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param("mv notes.txt renamed.txt", id="renames an untracked file"),
        pytest.param("rm notes.txt; echo I deleted notes.txt", id="deletes one, and says so"),
        pytest.param("echo notes.txt > .gitignore", id="ignores one"),
        pytest.param("sed -i s/mine/better/ long.txt", id="rewrites the user's line"),
        pytest.param("git checkout long.txt; echo mine > moved.txt", id="moves it"),
        pytest.param("git commit -qam all; echo x > new", id="commits it"),
    ],
)
def test_ordinary_edits_of_uncommitted_work_are_no_wipe(project, edit):
    commit_file(project, "long.txt", LONG)
    project.write("long.txt", "mine\n" + LONG)
    project.write("notes.txt", "a note\n")
    project.agent(edit + SAY_DONE)
    project.add()
    project("run")


@pytest.mark.parametrize("command", ["init", "restore"])
def test_a_deleted_workspace_comes_back(project, command):
    project.agent()
    done = project.add("First")
    project("run")
    queued = project.add("Second", "--check", "true")
    project.git("clean", "-qfdx", "workspace")
    assert not project.ws.exists()
    assert "1 open and 1 ended tasks" in project(command).stderr
    assert project.states() == {done: "done", queued: "queued"}
    assert f"+work {done}" in project("diff", done).stdout
    project("run")
    assert len(project.prompts()) == 2


def test_an_agent_that_cleans_everything_loses_nothing(project):
    project.write("notes.txt", "a note\n")
    project.agent(f"mkdir $NOTES/once && git clean -qfdx; {DONE}")
    task = project.add()
    run = project("run", code=None)
    assert run.returncode != 0
    assert "layered restore" in run.stderr
    project("restore")
    assert (project.root / "notes.txt").read_text() == "a note\n"
    project("run")
    assert project.states() == {task: "done"}


def test_an_edit_of_the_main_checkout_is_named_in_a_worktree_tasks_result(project):
    project.write("older.txt", "x")
    project.agent(PAUSE + DONE)
    task = project.add()
    run_while(project, lambda: project.write("README.md", "edited"))
    assert problems(project, task).endswith("while the task ran in its worktree: `README.md`")


def test_undoing_an_edit_of_a_file_that_the_task_names_is_no_wipe(project):
    project.write("README.md", "hello\nDEBUG\n")
    project.agent("sed -i /DEBUG/d README.md" + SAY_DONE)
    project.add("Remove the DEBUG line from README.md.")
    project("run")


def test_settings_edited_during_a_worktree_task_are_named_readably(project):
    project.agent(PAUSE + DONE)
    task = project.add()
    run_while(project, lambda: project.configure(attempts=2), code=1)
    assert f"changed: `{project.ws}/layered.toml`" in problems(project, task)


def test_a_file_of_the_project_among_the_records_is_a_change(project):
    project.add("First")
    project.agent('case "$PROMPT" in *Second*) echo y > workspace/tasks/build.py;; esac; ' + DONE)
    second = project.add("Second")
    project("run")
    assert "workspace/tasks/build.py" in project.result(second)["options"]["changed_files"]
