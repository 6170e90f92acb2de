"""Landing, undo and restore lose nothing of the user's, whatever goes wrong."""

import shutil
import threading
from contextlib import suppress

import pytest

from layered.checkout.commits import writing
from layered.git import branches, objects
from layered.secrets import cleaner_for
from layered.settings.schema import Settings
from tests.support.project import Project
from tests.support.real_clis import add_programs, add_sandbox
from tests.support.repository import SAY_DONE, commit_file, problems, reason

# While the note `full` exists, a git that writes the project's files can write 4 KB of each.
FILLS_THE_DISK = """#!/bin/sh
case "$*" in *"/project "*" merge "* | *"/project "*" read-tree -m "* | *"/project "*" checkout-index "*)
    if test -f "$NOTES/full"; then
        (trap '' XFSZ; ulimit -f 8; exec {git} "$@"); code=$?
        grep -q kill "$NOTES/full" && kill -9 $PPID
        exit $code
    fi;;
esac
exec {git} "$@"
"""


def read(project, name):
    return (project.root / name).read_text()


@pytest.mark.parametrize("how", ["fails", "kills"])
@pytest.mark.parametrize("step", ["landing", "undo of a landing", "undo in place"])
def test_after_a_full_disk_the_same_command_finishes(project, step, how):
    old, new = "old\n" * 5000, "new\n" * 5000
    commit_file(project, "big.txt", old)
    project.write("README.md", "mine\n")
    project.agent("sed -i s/old/new/ big.txt; echo x > a.txt" + SAY_DONE)
    task = project.add()
    command = ["run", "--jobs", 1 if step == "undo in place" else 2]
    if step != "landing":
        project(*command)
        command = ["undo", task]
    (project.bin / "git").unlink()
    project.write(project.bin / "git", FILLS_THE_DISK.format(git=shutil.which("git"))).chmod(0o755)
    (project.notes / "full").write_text(how)
    assert project(*command, code=None).returncode != 0
    (project.notes / "full").unlink()
    said = project(*command)
    assert "big.txt" not in said.stderr.partition("uncommitted changes")[2].partition("\n")[0]
    assert read(project, "big.txt") == (new if step == "landing" else old)
    assert (project.root / "a.txt").exists() == (step == "landing")
    assert project.git("status", "--porcelain").split() == ["M", "README.md", "??", "workspace/"]


def test_an_ignored_file_in_the_way_of_an_undo_can_be_restored(project):
    commit_file(project, "settings.ini", "shared\n")
    project.agent("git rm -q settings.ini; echo settings.ini > .gitignore" + SAY_DONE)
    task = project.add()
    project("run")
    project.write("settings.ini", "mine\n")
    assert "Your own settings.ini was in the way" in project("undo", task).stderr
    assert read(project, "settings.ini") == "shared\n"
    blob = project.git("hash-object", project.write(project.notes / "copy", "mine\n")).strip()
    assert blob not in project.git("cat-file", "--batch-all-objects", "--batch-check")
    project("restore", task)
    assert read(project, "settings.ini") == "mine\n"


@pytest.mark.parametrize(
    ("mine", "new"), [("notes", "notes"), ("notes", "notes/a"), ("notes/a", "notes")]
)
def test_a_write_that_fails_gives_back_the_ignored_file_that_was_in_its_way(project, mine, new):
    project.write(mine, "mine\n")
    entry = objects.store(project.root, b"new\n", "100644")
    with suppress(InterruptedError), writing.guarded(project.root, {new: ("", entry)}):
        writing.put(project.root, {new: entry})
        assert read(project, new) == "new\n"
        raise InterruptedError
    assert read(project, mine) == "mine\n"


def test_restore_brings_back_a_file_and_a_folder_that_an_undo_swapped(project):
    commit_file(project, "one/a"), commit_file(project, "two")
    project.agent("rm -r one two" + SAY_DONE)
    task = project.add()
    project("run")
    project.git("commit", "-qam", "gone")
    commit_file(project, ".gitignore", "one\ntwo\n")
    project.write("one", "mine\n"), project.write("two/a", "mine\n")
    project("undo", task), project("restore", task)
    assert (read(project, "one"), read(project, "two/a")) == ("mine\n", "mine\n")


def test_git_waits_for_a_worktree_that_is_half_made(project, tmp_path):
    project.git("worktree", "add", "-q", "-b", "other", tmp_path / "other")
    link = project.root / ".git/worktrees/other/commondir"
    link.write_text("")
    threading.Timer(0.3, link.write_text, ["../..\n"]).start()
    assert branches.look_up(project.root, "other")["other"].checked_out_in == tmp_path / "other"


def test_an_undo_lists_its_files_first_and_keeps_any(project, terminal):
    project.agent("echo x > a.txt; echo mine > README.md; echo y > b.txt" + SAY_DONE)
    task = project.add()
    project("run")
    assert "did not change c.txt" in project("undo", task, "--keep", "c.txt", code=1).stderr
    terminal.type(f"layered undo {task}")
    terminal.wait_for("any to keep")
    assert "1  README.md" in terminal.screen()
    terminal.type("1")
    terminal.wait_for("Changed back: a.txt, b.txt")
    assert read(project, "README.md") == "mine\n"


@pytest.fixture
def with_library(project, tmp_path):
    library = Project(tmp_path / "library")
    commit_file(library, ".gitignore", ".env\n")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.root, "lib")
    project.git("commit", "-qm", "library")
    return project


def test_an_edit_in_a_submodule_that_an_agent_resets_is_restored(with_library):
    project = with_library
    project.write("lib/README.md", "mine\n")
    project.agent("git -C lib reset -q --hard; echo x > a.txt" + SAY_DONE)
    task = project.add()
    project("run", code=1)
    assert reason(project, task) == "wiped"
    project("restore")
    assert read(project, "lib/README.md") == "mine\n"


@pytest.mark.parametrize("name", ["lib/.env", ".env"])
def test_an_env_file_in_a_submodule_or_not_yet_ignored_holds_secrets(with_library, name):
    with_library.write(name, "DB_PASSWORD=Zq7xK2mP9vLw\n")
    assert cleaner_for(Settings(), with_library.root)("Zq7xK2mP9vLw") == "[redacted]"


def test_an_undo_reaches_into_a_submodule(with_library):
    project = with_library
    project.write("lib/notes.txt", "mine\n")
    project.agent("echo more >> lib/README.md" + SAY_DONE)
    task = project.add()
    project("run")
    project("undo", task)
    assert (read(project, "lib/README.md"), read(project, "lib/notes.txt")) == ("hello\n", "mine\n")
    project("restore", task)
    assert read(project, "lib/README.md") == "hello\nmore\n"


def test_a_change_in_a_submodule_that_is_left_out_of_the_commit_is_named(with_library):
    project = with_library
    project.configure(commit=True)
    project.write("lib/notes.txt", "mine\n")
    project.agent("echo more >> lib/README.md; echo x > a.txt" + SAY_DONE)
    name = project.add()
    project("run")
    assert "inside a submodule are not committed: `lib`" in problems(project, name)
    assert "lines of yours" not in problems(project, name)


def test_a_worktree_has_a_submodules_ignored_files_and_an_edit_of_one_is_named(with_library):
    project = with_library
    project.write("lib/.env", "A=1\n")
    project.agent("cp lib/.env seen; echo B=2 >> lib/.env" + SAY_DONE)
    task = project.add("Work", "--check", "grep A=1 seen")
    project("run", "--jobs", 2)
    assert "edits to its copies do not land: `lib/.env`" in problems(project, task)


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_ignored_folder_that_cannot_be_entered_is_passed_over(project, jobs):
    add_sandbox(project)
    commit_file(project, ".gitignore", "pgdata/\n")
    project.write("pgdata/base", "x").parent.chmod(0)
    project.agent()
    project.add("Work", "--check", "test -f work.txt")
    without_rights = "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/"
    project(*without_rights, "layered", "run", "--jobs", jobs, program="bwrap")
    (project.root / "pgdata").chmod(0o700)


def test_git_diff_works_in_the_sandbox_after_an_lfs_file_has_changed(project):
    add_sandbox(project)
    add_programs(project, "git-lfs")
    project.git("lfs", "install", "--skip-repo")
    project.write(".gitattributes", "*.bin filter=lfs\n")
    project.write("a.bin", "old\n")
    project.commit()
    script = "echo new > a.bin; git diff a.bin > seen && echo Status: done"
    project.configure(
        agents={"a": {"kind": "command", "command": ["sh", "-c", script], "permissions": "sandbox"}}
    )
    project.add("Work", "--check", "grep +oid seen")
    project("run")
