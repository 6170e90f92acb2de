"""The page's headline and its running order."""

import time

import pytest

from layered.app.views.page.index import running_order
from layered.app.views.standing import Surroundings, standing
from layered.contracts.wire import Request
from layered.settings.schema import Settings
from layered.state import lines
from layered.state.ledger import Ledger


def added(name, **facts):
    return lines.Added(task=name, title=name, digest="", source="command", **facts)


def ledger_of(*journal):
    ledger = Ledger()
    for seq, line in enumerate(journal, 1):
        line.seq = seq
        ledger.apply(line)
    return ledger


def asked(kind):
    return lines.Asked(Request(id="R-1", kind=kind, message="?", options=["retry"]))


DONE = [added("a"), lines.Settled(task="a", status="done")]


@pytest.mark.parametrize(
    ("journal", "around", "code", "action"),
    [
        ([], {}, "idle", "goal"),
        ([lines.GoalSet("g")], {}, "planning", "pause"),
        ([added("a"), lines.Dispatched(1, 1, "", task="a")], {}, "running", "pause"),
        ([added("a"), lines.Paused()], {}, "paused", "resume"),
        ([added("a"), lines.Capped({"calls": 0})], {}, "budget", "budget"),
        ([added("a"), lines.Rested("claude", time.time() + 9e5)], {}, "resting", "retry"),
        ([added("a"), asked("agent")], {}, "broken", "retry"),
        ([asked("ask")], {}, "asking", "answer"),
        (DONE, {"waiting_on": "layered/integration"}, "gathering", "merge"),
        ([lines.GoalSet("g"), *DONE, lines.Achieved()], {"to_review": 1}, "met", "review"),
        (DONE, {"has_work_to_propose": True}, "done", "pr"),
        (DONE, {"short": 1, "to_review": 1}, "short", "review"),
        ([*DONE, lines.Broken(["make test"], task="a")], {"to_review": 1}, "red", "review"),
        ([*DONE, lines.Broken(["x"], task="a"), lines.Broken(task="a")], {}, "done", "goal"),
    ],
)
def test_the_headline_and_its_button(journal, around, code, action):
    usual = {"has_strategist": True, "waiting_on": None, "short": 0, "to_review": 0}
    found = standing(ledger_of(*journal), Settings(), Surroundings(**usual | around))
    assert (found.code, found.action) == (code, action)


def test_the_queue_is_in_running_order():
    ledger = ledger_of(
        added("a", priority=2), added("b", priority=0, after=["c"]), added("c"), added("d")
    )
    assert [entry.id for entry in running_order(ledger)] == ["c", "b", "d", "a"]
