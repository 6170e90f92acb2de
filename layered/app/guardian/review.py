"""The tasks that the guardian has not looked at yet."""

from layered.app.views.goal_lookup import find_goal
from layered.contracts.models import Result
from layered.state.entries import Entry
from layered.store.workspace import Workspace
from layered.strategic.planning.goals import is_replaced


def needs_a_look(ws: Workspace, entry: Entry) -> bool:
    if entry.is_kept or entry.hidden or entry.status not in ("done", "partial", "failed"):
        return False
    return entry.status == "done" or not is_replaced(ws.ledger, entry)


def to_review(ws: Workspace, goal: str | None = None) -> list[Entry]:
    """The doubtful ones come first, and otherwise the oldest."""
    entries = find_goal(ws, goal).entries if goal else ws.refresh().ended.values()
    waiting = [entry for entry in entries if needs_a_look(ws, entry)]
    return sorted(waiting, key=lambda entry: (-entry.grounds.doubt, entry.settled_seq))


def result_of(ws: Workspace, entry: Entry) -> Result:
    from layered.store import findings  # `status` does without the Markdown parser.

    return findings.result_of(ws, entry.id)
