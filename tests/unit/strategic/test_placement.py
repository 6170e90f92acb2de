import pytest

from layered.contracts.wire import Request
from layered.settings.schema import Settings
from layered.state.entries import Entry, Lane
from layered.state.ledger import Ledger
from layered.strategic.placement import needs_worktree, placements

CONFIRM = {"R-1": Request(id="R-1", kind="confirm", message="", options=[])}


def entry(name="T", **facts):
    return Entry(name, "command", 1, **facts)


@pytest.mark.parametrize(
    ("ledger", "ready", "expected"),
    [
        pytest.param(Ledger(), [entry("a"), entry("b"), entry("c")], "a1 b2", id="in order"),
        pytest.param(Ledger(), [entry("a", home=2), entry("b")], "a2 b1", id="where it was saved"),
        pytest.param(Ledger(lanes={1: Lane("x")}), [entry("a", home=1)], "a2", id="unless busy"),
        pytest.param(
            Ledger(requests=CONFIRM), [entry("a"), entry("b")], "a1", id="a confirm holds one"
        ),
    ],
)
def test_lanes(ledger, ready, expected):
    pairs = placements(ledger, Settings(), ready, [1, 2], lambda: 0)
    assert " ".join(f"{task.id}{lane}" for task, lane in pairs) == expected


BEGUN = {"began_seq": 1, "attempt": 1}


@pytest.mark.parametrize(
    ("task", "surroundings", "expected"),
    [
        pytest.param(entry(), {"is_parallel": False}, False, id="one lane"),
        pytest.param(entry(), {"is_parallel": True}, True, id="several lanes"),
        pytest.param(entry(base="abc"), {"is_parallel": False}, True, id="it began in a worktree"),
        pytest.param(entry(**BEGUN), {"is_parallel": True}, False, id="it began in place"),
        pytest.param(entry(**BEGUN, attempts_before=1), {"is_parallel": True}, True, id="retried"),
        pytest.param(
            entry(**BEGUN), {"is_parallel": False, "is_remote": True}, True, id="a cluster"
        ),
        pytest.param(entry(), {"is_parallel": True, "has_executor": False}, False, id="for a chat"),
        pytest.param(entry(answered=True), {"is_parallel": True}, False, id="answered already"),
    ],
)
def test_worktree(task, surroundings, expected):
    assert needs_worktree(task, **surroundings) == expected
