"""Whatever is killed or cut off, each task lands exactly once."""

import re
import signal
from contextlib import closing
from pathlib import Path

from tests.support.cluster import Cable
from tests.support.project import is_alive, wait_for

WAITS = """
    echo "$MACHINE $$" >> "$NOTES/starts"
    until [ -e "$NOTES/go" -o -e "$NOTES/go-$MACHINE" ]; do sleep 0.1; done
    echo "$MACHINE" >> "$LAYERED_TASK_ID.txt"; echo "Status: done"
"""
QUICK = {"lost_after": "8s"}


def started(project, count):
    """The machine and the PID of that start of an agent."""
    wait_for(lambda: project.note("starts").count("\n") >= count, 90)
    machine, pid = project.note("starts").splitlines()[count - 1].split()
    return machine, int(pid)


def landed(project, task):
    endings = [line["status"] for line in project.journal("settled") if line["task"] == task]
    assert endings.count("done") == 1
    return (project.root / f"{task}.txt").read_text().split()


def test_a_killed_workers_task_goes_to_another_and_spends_an_attempt(project, cluster):
    project.configure(cluster=project.settings["cluster"] | QUICK, attempts=2)
    workers = {name: cluster.worker(name, WAITS) for name in ("ann", "bob")}
    task, run = project.add(), cluster.run()

    for count in 1, 2:
        name, pid = started(project, count)
        workers.pop(name).kill()
        wait_for(lambda: not is_alive(pid))  # noqa: B023
    project.finish(run, 1)

    assert project.result(task)["options"]["reason"] == "worker_lost"
    assert project.json("status", "--json")["calls"] == 2
    project("retry", task)
    (project.notes / "go").touch()
    cluster.start(cluster.workers[name])
    project.finish(cluster.run())
    assert landed(project, task) == [name]
    assert project.result(task)["options"]["attempt"] == 3


def test_a_worker_that_is_cut_off_ends_its_agent_and_comes_back(project, cluster):
    project.configure(cluster=project.settings["cluster"] | QUICK)
    with closing(Cable(cluster.port)) as cable:
        cluster.start(cluster.clone("ann", WAITS), address=cable.address)
        task, run = project.add(), cluster.run()
        _, pid = started(project, 1)
        cable.is_cut = True
        cluster.worker("bob", WAITS)

        assert started(project, 2)[0] == "bob"
        assert not is_alive(pid), "two attempts overlapped"
        cable.is_cut = False
        other = project.add("For the one that is back")
        (project.notes / "go").touch()
        project.finish(run)
        assert landed(project, task) == ["bob"]
        assert len(landed(project, other)) == 1
        wait_for(lambda: "was given up" in cluster.workers["ann"].note("background"))


def test_a_late_result_and_a_late_branch_are_never_taken(project, cluster):
    project.configure(cluster=project.settings["cluster"] | QUICK)
    asks = f'case "$PROMPT" in *"In green"*) ;; *) echo Which colour?; exit;; esac; {WAITS}'
    slow = cluster.worker("ann", asks)
    task = project.add()
    project.finish(cluster.run(), 3)
    project("answer", "R-1", "reply", "In green")
    hook = cluster.remote / "hooks/post-receive"
    hook.write_text(f'#!/bin/sh\n[ "$MACHINE" != ann ] || kill -STOP {slow.pid}\n')
    hook.chmod(0o755)
    (project.notes / "go-ann").touch()
    run = cluster.run()
    started(project, 1)
    cluster.worker("bob", asks)

    assert started(project, 2)[0] == "bob", "it has the answer that ann was given"
    assert any("layered-work" in ref for ref in cluster.refs()), "ann has pushed its work"
    slow.send_signal(signal.SIGCONT)
    wait_for(lambda: "was given up" in cluster.workers["ann"].note("background"))
    (project.notes / "go").touch()
    project.finish(run)

    assert landed(project, task) == ["bob"]


def test_a_restart_of_the_strategist_or_the_server_starts_nothing_twice(project, cluster):
    for name in "ann", "bob":
        cluster.worker(name, WAITS)
    tasks, run = [project.add("One"), project.add("Two")], cluster.run("--jobs", 2)
    name, _ = started(project, 2)

    run.kill()
    run.wait()
    (project.notes / f"go-{name}").touch()
    wait_for(lambda: " done" in cluster.workers[name].note("background"))
    run = cluster.run("--jobs", 2)
    project.wait_until_settled(1)

    cluster.temporal.close()
    wait_for(lambda: "does not answer" in project("status").stdout)
    (project.notes / "go").touch()
    cluster.temporal.start()
    project.finish(run)

    assert sorted(landed(project, task) for task in tasks) == [["ann"], ["bob"]]
    assert [len(project.journal(kind)) for kind in ("dispatched", "called", "returned")] == [
        2,
        2,
        2,
    ]
    assert "does not answer" not in project("status").stdout


def test_ctrl_c_brings_the_work_home_where_a_local_run_goes_on_with_it(project, cluster):
    cluster.worker("ann", f"echo begun > half.txt; {WAITS}")
    task, run = project.add(), cluster.run()
    _, pid = started(project, 1)

    run.send_signal(signal.SIGINT)
    project.finish(run, 130)
    assert not is_alive(pid)
    project.agent('cp half.txt whole.txt; echo "Status: done"')
    project("run")

    assert "half.txt" in project.prompts()[-1]
    assert project.git("show", "--name-only", "--format=").split() == ["half.txt", "whole.txt"]
    assert project.result(task)["options"]["attempt"] == 1


def test_finished_work_waits_for_git_and_an_orphan_is_ended(project, cluster):
    cluster.worker("ann", WAITS)
    orphan, run = project.add("Orphan"), cluster.run()
    _, pid = started(project, 1)
    run.kill()
    run.wait()
    project("cancel", orphan)
    task, run = project.add(), cluster.run()
    started(project, 2)
    assert not is_alive(pid)

    lock = project.write(f".git/refs/heads/layered/{task}.lock", "")
    (project.notes / "go").touch()
    wait_for(lambda: f"The work of {task} waits" in project("status").stdout)
    lock.unlink()
    project.finish(run)

    assert landed(project, task) == ["ann"]
    assert len(project.prompts()) == 2


def test_a_broken_worker_keeps_its_work_and_stops_no_other(project, cluster):
    hook = cluster.remote / "hooks/pre-receive"
    hook.write_text('#!/bin/sh\n[ "$MACHINE" != ann ]\n')
    hook.chmod(0o755)
    project.agent()
    for name in "ann", "bob":
        cluster.worker(name, WAITS)
    for number in range(4):
        project.add(f"Task {number}")
    run = cluster.run("--jobs", 2)
    started(project, 2)
    (project.notes / "go-ann").touch()
    message = project.request()["message"]
    (project.notes / "go").touch()
    project.finish(run, 3)

    assert sorted(project.states().values()) == ["done", "done", "done", "waiting"]
    kept = re.match(r"On ann, The task cannot work: its work stays there, in (\S+):", message)[1]
    assert [path.read_text() for path in Path(kept).glob("T-*")] == ["ann\n"]
