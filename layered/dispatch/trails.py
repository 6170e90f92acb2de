"""Loads and saves a task's trail, and tells what recent tasks left behind."""

from layered.checkout.tracking.trail import NAME, Trail
from layered.dispatch import upgrade
from layered.store.workspace import Workspace, record_path


def load(ws: Workspace, task_id: str) -> Trail:
    return upgrade.trail_of(ws, task_id)


def save(ws: Workspace, task_id: str, trail: Trail) -> None:
    ws.disk.write(record_path(task_id, NAME), trail.encoded())


def _trails_that_fell_short(ws: Workspace) -> list[Trail]:
    ended = ws.ledger.last_ended()
    short = [entry.id for entry in ended if entry.status in ("partial", "failed")][-5:]
    return [load(ws, name) for name in reversed(short)]


def tampered(ws: Workspace) -> dict[str, str]:
    """The protected files that recent tasks changed, unless the guardian accepted that."""
    trails = _trails_that_fell_short(ws)
    return {
        n: trail.originals[n] for trail in trails for n in trail.guarded if n in trail.originals
    }


def weakened(ws: Workspace) -> dict[str, tuple[str, str]]:
    """The test files that recent tasks left weakened in place, unless that was accepted."""
    trails = [trail for trail in _trails_that_fell_short(ws) if not trail.base]
    return {name: entries for trail in trails for name, entries in trail.weakened.items()}
