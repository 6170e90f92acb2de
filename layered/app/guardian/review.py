"""The tasks that the guardian has not looked at yet."""

from layered.app.views.goal_lookup import tasks_of_goal
from layered.state.entries import Entry
from layered.store.workspace import Workspace
from layered.strategic.planning.goals import is_replaced

_MOST_SHORT = 300


def needs_a_look(ws: Workspace, entry: Entry) -> bool:
    if entry.is_kept or entry.hidden or entry.status not in ("done", "partial", "failed"):
        return False
    return entry.status == "done" or not is_replaced(ws.ledger, entry)


def to_review(ws: Workspace, goal: str | None = None) -> list[Entry]:
    """The doubtful ones come first, and otherwise the oldest."""
    entries = tasks_of_goal(ws, goal) if goal else ws.refresh().ended.values()
    waiting = [entry for entry in entries if needs_a_look(ws, entry)]
    return sorted(waiting, key=lambda entry: (-entry.grounds.doubt, entry.settled_seq))


def short_of(ws: Workspace) -> list[Entry]:
    """The newest tasks that fell short, and that the guardian has not decided on."""
    entries = map(ws.ledger.ended.__getitem__, ws.ledger.ended.short()[-_MOST_SHORT:])
    return [entry for entry in entries if needs_a_look(ws, entry)]
