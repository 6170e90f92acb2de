"""A run with a retry, a request, a discussion and a merge, broken at one write of the store.

A sample of the writes is tried here; `make chaos` tries every one.
"""

import os
from pathlib import Path

import pytest

from layered import parse
from layered.app import requests
from layered.app.intake import importing
from layered.store.workspace import Workspace
from tests.end_to_end.test_discussion import reply

# How many writes a run makes varies with its timing, between these two.
FEWEST_WRITES, MOST_WRITES = 150, 420
MODES = "crash", "once", "from"
FAULTS = [f"{mode}:{n}" for mode in MODES for n in range(1, MOST_WRITES)]
if part := os.environ.get("CHAOS_PART"):
    FAULTS = FAULTS[int(part) - 1 :: 6]
else:
    FAULTS = ["crash:1", "crash:121", "once:41", "once:149", "from:81", "from:135"]
AGENT = f"""
case $LAYERED_ROLE in discuss) echo '{reply("REST")}'; exit;; esac
echo $LAYERED_TASK_ID >> $NOTES/worked
case "$PROMPT" in
    *"Task: retry"*"A check failed"*) echo 2 > n; echo Status: done;;
    *"Task: retry"*) echo 1 > n; echo Status: done;;
    *"Go ahead"*|*"Task: typed"*) echo x > $LAYERED_TASK_ID; echo Status: done;;
    *) echo May I?;;
esac
"""
PLAN = b"""
# Task: choose
Type: discussion
# Task: retry
## Criteria
- [ ] `$ grep 2 n`
# Task: ask
"""


def run_to_the_end(project, fault):
    project.agent(AGENT, "a"), project.agent(AGENT, "b")
    ws = Workspace(project.ws)
    importing.import_files(ws, [(PLAN, "plan")], importing.Options())
    edited = project.read("session-state.md").replace("## Queue\n", "## Queue\n- typed\n")
    project.write("workspace/session-state.md", edited + "\n## Mine\nKeep this.\n")
    broken = {"FAULT": fault, "PYTHONPATH": str(Path(__file__).with_name("inject"))}

    project("run", "--jobs", "2", code=None, **broken)
    for _ in range(3):
        for request in list(ws.refresh().requests.values()):
            requests.answer(ws, request.id, "reply", "Go ahead")
        if project("run", "--jobs", "2", code=None).returncode == 0:
            break
    return ws.refresh()


def test_the_faults_reach_the_last_write(project):
    run_to_the_end(project, "once:0")
    assert FEWEST_WRITES <= len(project.note("writes")) < MOST_WRITES


@pytest.mark.parametrize("fault", FAULTS)
def test_nothing_is_lost_and_nothing_finished_runs_again(project, fault):
    ledger = run_to_the_end(project, fault)

    number = int(fault.partition(":")[2])
    if len(project.note("writes")) < number:
        assert number > FEWEST_WRITES, "the fault did not fire"
        pytest.skip("this run made fewer writes")
    assert not ledger.open
    assert sorted((e.title, e.status) for e in ledger.ended.values()) == [
        (title, "done") for title in ("ask", "choose", "retry", "typed")
    ]
    assert project.git("show", "HEAD:n") == "2\n"
    assert "## Mine\nKeep this." in project.read("session-state.md")
    busy = set()
    for line in project.journal():
        assert line["type"] != "called" or line["task"] in busy
        assert line["type"] != "claimed" or line["task"] not in busy
        busy |= {line["task"]} if line["type"] == "claimed" else set()
        busy -= {line["task"]} if line["type"] in ("released", "verdict") else set()
    assert len(project.journal("settled")) == 4
    names = ["session-state.md", "**/current-task.md", "tasks/*/task.md", "tasks/*/result.md"]
    for path in (path for name in names for path in project.ws.glob(name)):
        assert parse(path.read_bytes(), name=path.name).errors == []
