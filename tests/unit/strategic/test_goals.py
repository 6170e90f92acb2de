import pytest

from layered.state import lines
from layered.state.ledger import Ledger
from layered.strategic.planning.goals import is_due

FAILED = lines.Settled(status="failed", task="a")
REPLACED = lines.Replaced("b", task="a")


@pytest.mark.parametrize(
    ("later", "due"),
    [
        pytest.param([FAILED], True, id="a-failure"),
        pytest.param([FAILED, REPLACED], False, id="replaced-by-the-plan-under-way"),
        pytest.param([REPLACED, FAILED], False, id="replaced-before-it-ended"),
    ],
)
def test_the_planner_is_called_only_for_a_failure_that_it_has_not_replaced(later, due):
    ledger = Ledger()
    added = [lines.Added(task=name, title=name, digest="", source="planner") for name in "ab"]
    for seq, line in enumerate([lines.GoalSet("g"), *added, lines.Planned("open", 1), *later], 1):
        line.seq = seq
        ledger.apply(line)
    assert is_due(ledger, ledger.goals[""]) == due
