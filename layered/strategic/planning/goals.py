"""When a goal needs its planner, and when it is met. Pure functions of the ledger."""

from layered.contracts.words import word
from layered.messages import N_, _
from layered.state.entries import Entry, Goal
from layered.state.ledger import Ledger


def tasks_of(ledger: Ledger, goal: Goal) -> list[Entry]:
    """The open tasks under a goal, and those that have ended since it was set."""
    ended = (entry for entry in ledger.ended.values() if entry.settled_seq > goal.seq)
    return [entry for entry in [*ended, *ledger.open.values()] if entry.parent == goal.task]


def is_due(ledger: Ledger, goal: Goal) -> bool:
    """Whether to call the planner: at first, after a task fell short, and when none is left."""
    is_asking = any(
        (r.task or "") == goal.task and r.rules.holds_goal for r in ledger.requests.values()
    )
    if goal.achieved or goal.stopped or is_asking:
        return False
    return goal.is_stale or is_drained(ledger, goal)


def is_drained(ledger: Ledger, goal: Goal) -> bool:
    """Whether no task of a goal is left that an agent could do."""
    blocked = ledger.blocked()
    ours = (entry for entry in ledger.open.values() if entry.parent == goal.task)
    return all(entry.id in blocked or entry.mode == "manual" for entry in ours)


def next_due(ledger: Ledger) -> Goal | None:
    return next((goal for goal in ledger.goals.values() if is_due(ledger, goal)), None)


def is_replaced(ledger: Ledger, entry: Entry) -> bool:
    """Whether another task replaces this one. A withdrawn or rejected task replaces nothing."""
    last = ledger.get(ledger.successor(entry.id))
    return last is not None and last is not entry and last.status != "cancelled"


def unmet(ledger: Ledger, goal: Goal) -> list[str]:
    """List the reasons why a goal is not met, whatever the planner says."""
    found = []
    owner = ledger.get(goal.task)
    if owner.unheard if owner else ledger.planner_notes:
        found.append(_("the guardian has a new note for the planner"))
    for entry in tasks_of(ledger, goal):
        if entry.status is None and entry.mode != "manual":
            found.append(_("{id} is still open", id=entry.id))
        elif entry.status in ("partial", "failed") and not is_replaced(ledger, entry):
            form = N_("{id} ended {status}, and no task replaces it")
            found.append(_(form, id=entry.id, status=word(entry.status)))
    return found


def depth_of(ledger: Ledger, task_id: str) -> int:
    """Return a goal's level of planning, which is 1 for the root's goal."""
    entry = ledger.get(task_id)
    return 1 + depth_of(ledger, entry.parent) if entry else 1
