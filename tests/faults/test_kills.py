"""Random kill -9s of every kind of process, while somebody edits session-state.md.

`make chaos` runs it in full: 500 tasks under 200 kills.
"""

import os
import random
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from layered import parse

TASKS, KILLS = (500, 200) if os.environ.get("CHAOS_PART") else (12, 5)
KINDS = ("strategist", "executor", "guard", "agent")
# Each call notes whether the one before it still lives.
AGENT = """
mine=$NOTES/calls/$LAYERED_TASK_ID
for pid in $(cat $mine 2>/dev/null); do
    grep -qs "LAYERED_TASK_ID=$LAYERED_TASK_ID" /proc/$pid/environ && echo $mine >> $NOTES/overlaps
done
echo $$ >> $mine; echo $$ >> $LAYERED_TASK_ID; sleep 0.2; echo Status: done
"""


def processes_of(project):
    """Found by the environment that only this test gives out."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("NOTES") == str(project.notes):
                found.append(process)
    return found


def kind_of(process, run):
    with suppress(psutil.Error):
        words = " ".join(process.cmdline())
        kinds = {"--crew": "executor", "guard": "guard", "mine.sh": "agent"}
        if process.pid == run.pid:
            return "strategist"
        return next((kind for mark, kind in kinds.items() if mark in words), None)
    return None


@pytest.mark.timeout(600 + 3 * TASKS)
def test_nothing_is_lost_or_done_twice_and_no_process_is_left(project):
    project.may_fork = False  # The kinds of process are told by their command lines.
    project.agent(AGENT)
    project.configure(attempts=20)
    (project.notes / "calls").mkdir()
    plan = "".join(f"- [ ] Task {n}\n  - [ ] `$ test -s $LAYERED_TASK_ID`\n" for n in range(TASKS))
    project("add", "--file", "-", input=plan)
    state, chance, killed, notes = project.ws / "session-state.md", random.Random(1), Counter(), 0
    state.write_text(state.read_text() + "\n## Mine\n")
    run, deadline = project.start("run", "--jobs", 4), time.monotonic() + 60 + 3 * TASKS

    while (code := run.poll()) != 0:
        assert time.monotonic() < deadline, project.note("background")[-3000:]
        assert code in (None, -9), project.note("background")[-3000:]
        run = run if code is None else project.start("run", "--jobs", 4)
        time.sleep(chance.random() * 0.3)
        # The kills are spread over the first four fifths of the work.
        due = min(KILLS, 1 + len(os.listdir(project.notes / "calls")) * KILLS * 5 // (TASKS * 4))
        kind = KINDS[killed.total() % 4]
        if killed.total() < due:
            notes += 1
            state.with_suffix(".swap").write_text(f"{state.read_text()}Note {notes}.\n")
            state.with_suffix(".swap").replace(state)
            if victims := [p for p in processes_of(project) if kind_of(p, run) == kind]:
                with suppress(psutil.NoSuchProcess):
                    chance.choice(victims).kill()
                    killed[kind] += 1

    assert killed.total() == KILLS or (TASKS < 100 and killed.total() >= 3), killed
    assert psutil.wait_procs(processes_of(project), 10)[1] == []
    assert list(project.states().values()) == ["done"] * TASKS
    assert project.git("ls-files").count("T-") == TASKS
    assert project.note("overlaps") == ""
    ended = set()
    for line in project.journal():
        assert line.get("task") not in ended or line["type"] not in ("called", "settled"), line
        ended |= {line["task"]} if line["type"] == "settled" else set()
    assert [n for n in range(1, notes + 1) if f"Note {n}." not in state.read_text()] == []
    for name in "session-state.md", "**/current-task.md", "tasks/*/task.md", "tasks/*/result.md":
        for path in project.ws.glob(name):
            assert parse(path.read_bytes(), name=path.name).errors == []
