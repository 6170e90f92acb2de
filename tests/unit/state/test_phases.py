from pathlib import Path

import pytest

from layered.state import lines, phases
from layered.state.ledger import Ledger

ADD = lines.Added(title="x", digest="", source="command")
DISPATCH = lines.Dispatched(1, 1, "")
CLAIM = lines.Claimed(1, 0)
VERDICT = lines.Verdict(status="done", dispatch=1, digest="")
ON_A_BRANCH = lines.Verdict(status="done", dispatch=1, digest="", commit="abc")
SETTLE = lines.Settled(status="failed")


def ledger_after(*story):
    ledger = Ledger()
    for line in ADD, *story:
        line.task, line.seq = "T", ledger.seq + 1
        ledger.apply(line)
    return ledger


STORIES = {
    "added": ([], "queued"),
    "handed out": ([DISPATCH], "dispatched"),
    "at work": ([DISPATCH, CLAIM, lines.Attempted(1)], "claimed"),
    "being cancelled": ([DISPATCH, CLAIM, lines.Cancelling()], "claimed"),
    "a chat's result bounced": ([DISPATCH, lines.Bounced("")], "dispatched"),
    "a chat's result judged": ([DISPATCH, VERDICT], "judged"),
    "done on its branch": ([DISPATCH, CLAIM, ON_A_BRANCH], "landing"),
    "sent back": ([DISPATCH, CLAIM, ON_A_BRANCH, lines.LandingFailed("", True)], "queued"),
    "released": ([DISPATCH, CLAIM, lines.Released(1, "")], "queued"),
    "a goal of its own": ([lines.GoalSet("g")], "planning"),
    "settled": ([DISPATCH, CLAIM, VERDICT, SETTLE], "ended"),
    "accepted": ([SETTLE, lines.Accepted()], "ended"),
    "retried": ([SETTLE, lines.Retried()], "queued"),
}


@pytest.mark.parametrize(("story", "phase"), STORIES.values(), ids=STORIES)
def test_the_phase_after(story, phase):
    assert ledger_after(*story).get("T").phase == phase


@pytest.mark.parametrize(
    ("phase", "step", "allowed"),
    [
        pytest.param("dispatched", "claim", True, id="claim"),
        pytest.param("claimed", "claim", False, id="no second claim"),
        pytest.param("judged", "judge", False, id="no second verdict"),
        pytest.param("landing", "release", False, id="a verdict is never dropped"),
        pytest.param(None, "release", False, id="a free lane"),
    ],
)
def test_allows(phase, step, allowed):
    assert phases.allows(phase, step) == allowed


@pytest.mark.parametrize(
    ("released", "faults"),
    [
        pytest.param(lines.Released(1, "", "guard_killed"), 2, id="a fault"),
        pytest.param(lines.Released(1, "", "waiting"), 0, id="waiting is none"),
    ],
)
def test_faults_in_a_row_are_counted_until_an_attempt_begins(released, faults):
    story = [DISPATCH, CLAIM, released] * 2
    assert ledger_after(*story).get("T").faults == faults
    assert ledger_after(*story, DISPATCH, CLAIM, lines.Attempted(2)).get("T").faults == 0


def test_the_manual_shows_this_table():
    arrows = [
        f"    {source} --> {transition.target}: {step}"
        for step, transition in phases.TRANSITIONS.items()
        for source in transition.sources
    ]
    diagram = "\n".join(["stateDiagram-v2", "    [*] --> queued: add", *arrows])
    assert diagram in (Path(__file__).parents[3] / "docs/architecture.md").read_text()
