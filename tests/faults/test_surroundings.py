"""Stopped processes, a clock that jumps, no file events, and everybody writing at once."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from layered import parse
from layered.store.workspace import Workspace
from layered.strategic.session_state.state_file import bring_up_to_date
from tests.support.project import DONE, wait_for
from tests.support.server import Server

INJECT = str(Path(__file__).with_name("inject"))


def test_a_stopped_executor_and_a_clock_that_jumps_a_day_cause_no_takeover(project):
    project.env |= {"PYTHONPATH": INJECT, "CLOCK_JUMP": str(project.notes / "tomorrow")}
    project.agent(f"touch $NOTES/began; until test -f $NOTES/go; do sleep 0.05; done; {DONE}")
    task, run = project.add(), project.start("run")
    wait_for((project.notes / "began").exists)
    executor = project.journal("claimed")[0]["pid"]

    os.kill(executor, signal.SIGSTOP)
    (project.notes / "tomorrow").touch()
    assert f"PID {executor}" in project("work", code=2).stderr
    run.send_signal(signal.SIGSTOP)
    assert f"PID {run.pid}" in project("lead", code=2).stderr
    for pid in run.pid, executor:
        os.kill(pid, signal.SIGCONT)
    (project.notes / "go").touch()

    project.finish(run)
    assert project.states() == {task: "done"}
    assert (len(project.prompts()), len(project.journal("dispatched"))) == (1, 1)


def test_a_folder_without_file_events_works_by_polling(project):
    project.agent()
    project.start("run", "--watch", PYTHONPATH=INJECT, NO_EVENTS="1")
    project.wait_for_executors()

    project.write("workspace/current-task.md", "# Task: Saved by hand\n\n## Goal\n\nDo it.\n")

    project.wait_until_settled()
    assert list(project.states().values()) == ["done"]


def test_twenty_writers_through_the_command_line_and_http_lose_nothing(project):
    project.agent()
    project.configure(budget={"tasks": 0})
    server, done, torn = Server(project).start(), threading.Event(), []

    def write(number):
        task = server.create(f"Task {number}") if number % 2 else project.add(f"Task {number}")
        if number % 4 == 0:
            server(f"/tasks/{task}/cancel", {})
        elif number % 4 == 1:
            project("cancel", task)
        return task

    def read():
        while not done.wait(0.05):
            torn.extend(parse(project.read("session-state.md"), name="session-state.md").errors)

    with ThreadPoolExecutor(21) as pool:
        reader = pool.submit(read)
        try:
            tasks = list(pool.map(write, range(20)))
        finally:
            done.set()
        reader.result()

    assert project.states() == {
        t: "cancelled" if n % 4 < 2 else "queued" for n, t in enumerate(tasks)
    }
    assert (len(set(tasks)), torn) == (20, [])


def test_a_priority_and_a_note_changed_at_the_same_instant_both_survive(project):
    """The priority is changed in the task's record, while the note is typed in the queue's file."""
    project.configure(rest="1ms")
    task = project.add("Work", "--priority", "P1")
    record, state = project.ws / f"tasks/{task}/task.md", project.ws / "session-state.md"
    ws, together, now = Workspace(project.ws), threading.Barrier(3), "P1"

    def save(path, text):
        path.with_suffix(".swap").write_text(text)
        together.wait()
        path.with_suffix(".swap").replace(path)

    def keep():
        together.wait()
        bring_up_to_date(ws, wait=False)

    with ThreadPoolExecutor(3) as pool:
        for number in range(50):
            before, now = now, f"P{number % 2 * 2}"
            jobs = [
                pool.submit(save, record, record.read_text().replace(before, now)),
                pool.submit(save, state, f"{state.read_text()}\nNote {number}.\n"),
                pool.submit(keep),
            ]
            for job in jobs:
                job.result()
            bring_up_to_date(ws, wait=True)
            assert now in record.read_text()

    project("run", code=3)
    assert project.json("list", "--json")[0]["priority"] == now
    assert [n for n in range(50) if f"Note {n}." not in state.read_text()] == []
