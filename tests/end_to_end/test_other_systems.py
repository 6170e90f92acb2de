"""A newer git, and the fallbacks for systems other than Linux."""

import os
import shutil
import signal

import psutil
import pytest

from tests.support.project import DONE, is_alive, wait_for
from tests.support.real_clis import add_sandbox, use_new_git


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_configured_hook_runs_once_and_in_the_sandbox(project, jobs):
    add_sandbox(project)
    use_new_git(project)
    for event in "pre-commit", "commit-msg", "reference-transaction", "post-merge":
        project.git("config", f"hook.my-{event}.event", event)
    project.git("config", "hook.my-pre-commit.command", "touch ~/out; echo ran >> ran; git add ran")
    project.git("config", "hook.my-commit-msg.command", "touch ~/out; echo Hooked >>")
    project.git("config", "hook.my-reference-transaction.command", "touch ~/out; true")
    project.git("config", "hook.my-post-merge.command", "touch ~/out; true")
    agent = {"kind": "command", "command": ["sh", "-c", DONE], "permissions": "sandbox"}
    project.configure(agents={"a": agent}, commit=True)
    project.add()
    project("run", "--jobs", jobs)
    assert not (project.home / "out").exists()
    assert project.git("show", "HEAD:ran") == "ran\n"
    assert project.git("log", "-1").count("Hooked") == 1


def test_doctor_names_a_git_that_is_too_old_and_why_bubblewrap_does_not_start(project):
    project.agent()
    (project.bin / "git").unlink()
    old = f'case "$*" in *version) echo git version 2.25.1;; *) exec {shutil.which("git")} "$@";; esac'
    project.write(project.bin / "git", f"#!/bin/sh\n{old}\n").chmod(0o755)
    refuses = "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
    project.write(project.bin / "bwrap", refuses).chmod(0o755)
    said = project("doctor", code=1).stdout
    for words in "install git 2.31", "uid map", "apparmor_parser":
        assert words in said


def test_without_linuxs_calls_a_killed_run_is_cleaned_up_and_goes_on(project):
    project.env["LAYERED_POSIX_ONLY"] = "1"
    project.may_fork = False
    first = "echo $$ $PPID > $NOTES/pids; sleep 60"
    project.agent(
        f"test -f $NOTES/pids || {{ {first}; }}; (sleep 60 & echo $! > $NOTES/left); {DONE}"
    )
    task = project.add("Work", "--check", "test -f work.txt")
    run = project.start("run")
    agent, guard = map(int, wait_for(lambda: project.note("pids")).split())
    executor = psutil.Process(guard).ppid()
    for pid in run.pid, executor, guard:
        os.kill(pid, signal.SIGKILL)
    project("run")
    assert not is_alive(agent)
    assert not is_alive(int(project.note("left")))
    assert task in project.read("session-state.md")
