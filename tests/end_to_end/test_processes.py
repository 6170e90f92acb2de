"""No process of an attempt outlives it."""

import os
import shutil
import signal

import psutil
import pytest

from tests.support.project import DONE, is_alive, wait_for

# The first call leaves a child in a session of its own that ignores SIGTERM. Later calls finish.
STUBBORN = f"""
test -f $NOTES/pids && {{ {DONE}; exit; }}
echo half > half.txt
(setsid sh -c 'trap "" TERM; echo $$ > $NOTES/child; while :; do sleep 0.1; done' &)
until test -s $NOTES/child; do sleep 0.02; done
echo $PPID $$ $(cat $NOTES/child) > $NOTES/new; mv $NOTES/new $NOTES/pids
sleep 60
"""


@pytest.fixture
def running(project):
    def start(*options, on_hangup=signal.SIG_DFL):
        project.agent(STUBBORN)
        task = project.add("Hang", *options)
        inherited = signal.signal(signal.SIGHUP, on_hangup)  # The suite may run under nohup.
        try:
            run = project.start("run")
        finally:
            signal.signal(signal.SIGHUP, inherited)
        guard, *pids = map(int, wait_for(lambda: project.note("pids")).split())
        return task, run, guard, pids

    return start


def executor_of(project):
    return project.journal("claimed")[0]["pid"]


def test_cancel(project, running):
    task, run, _, pids = running()

    project("cancel", task)

    assert not any(map(is_alive, pids))
    project.finish(run, 1)
    assert project.states() == {task: "cancelled"}


def test_timeout(project, running):
    task, run, _, pids = running("--timeout", "2s", "--attempts", "1")

    project.finish(run, 1)

    assert not any(map(is_alive, pids))
    assert "timed out" in project.result(task)["problems"][0]["problem"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupt_and_go_on(project, running, number):
    task, run, guard, pids = running()

    os.killpg(run.pid, number)

    project.finish(run, 130)
    assert not any(map(is_alive, [*pids, guard, executor_of(project)]))
    assert project.states() == {task: "queued"}
    project("run")
    assert project.result(task)["options"]["attempt"] == 1
    assert "left changes in: `half.txt`" in project.prompts()[1]


def test_a_run_under_nohup_outlives_its_terminal(project, running):
    project.may_fork = False  # It must inherit that the signal is ignored.
    task, run, _, _ = running(on_hangup=signal.SIG_IGN)

    os.killpg(run.pid, signal.SIGHUP)
    project("cancel", task)

    project.finish(run, 1)
    assert project.states() == {task: "cancelled"}


@pytest.mark.parametrize("victim", ["executor", "guard"])
def test_kill_9_within_a_run(project, running, victim):
    task, run, guard, pids = running()

    os.kill(guard if victim == "guard" else executor_of(project), signal.SIGKILL)

    wait_for(lambda: len(project.prompts()) == 2)
    assert not any(map(is_alive, pids)), "two attempts overlap"
    project.finish(run)
    assert project.states() == {task: "done"}


def test_kill_9_of_the_run(project, running):
    _, run, guard, pids = running()

    run.kill()

    wait_for(lambda: not any(map(is_alive, [*pids, guard, executor_of(project)])))
    project("run")


def test_survivors_of_a_total_crash_are_found_by_identity(project, running):
    _, run, guard, pids = running()
    bystander = project.start("60", program="sleep")
    everyone = [psutil.Process(pid) for pid in (run.pid, executor_of(project), guard)]
    for action in psutil.Process.suspend, psutil.Process.kill:
        for process in everyone:
            action(process)
    run.wait()
    assert all(map(is_alive, pids))

    project("run")

    assert not any(map(is_alive, pids))
    assert bystander.poll() is None


def test_a_background_child_that_holds_stdout_delays_nothing(project):
    project.agent(f"sleep 600 & echo $! > $NOTES/child; {DONE}")
    project.add("Work", "--check", "! kill -0 $(cat $NOTES/child)", "--check", "sleep 600 &")

    assert "1 done and checked" in project("run").stdout


def test_a_second_strategist_or_executor_is_refused_with_the_holders_pid(project):
    lead, work = project.start("lead", "--watch"), project.start("work")
    project.wait_for_executors()
    wait_for(lambda: project.json("status", "--json")["strategist"])

    assert f"PID {lead.pid}" in project("run", code=2).stderr
    assert f"PID {work.pid}" in project("work", code=2).stderr


def test_outside_git_two_lanes_take_turns_in_one_tree(project):
    shutil.rmtree(project.root / ".git")
    project.agent(
        f"mkdir $NOTES/busy || touch $NOTES/overlap; sleep 0.3; rm -r $NOTES/busy; {DONE}"
    )
    project.start("work"), project.start("work", "--lane", "2")
    project.wait_for_executors(2)
    project.add("One"), project.add("Two")

    project("lead")

    assert {line["lane"] for line in project.journal("dispatched")} == {1, 2}
    assert not (project.notes / "overlap").exists()
    assert "✅" in project.read("lanes/2/task-result.md")
