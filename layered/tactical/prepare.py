"""Gets a dispatch ready for the core, here or on a worker."""

from layered.checkout.trail import Trail
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip
from layered.contracts.reader import parse_result
from layered.contracts.templates import Templates
from layered.dispatch import local
from layered.dispatch.memo import Memo
from layered.state.entries import Entry
from layered.store import requests
from layered.store.workspace import Workspace, record_path
from layered.tactical.assignment import Assignment, Dependency

_MOST_DEPENDENCIES = 20


def assignment_for(ws: Workspace, entry: Entry, data: bytes, dispatch: int) -> Assignment:
    """The part of an assignment that holds on any machine."""
    return Assignment(
        task_id=entry.id,
        text=decode(data).text,
        dispatch=dispatch,
        attempt=entry.attempt,
        attempts_before=entry.attempts_before,
        usage=entry.usage,
        usual_s=ws.ledger.usual_duration_s(entry.mode),
        dependencies=[_dependency(ws, name) for name in entry.after[:_MOST_DEPENDENCIES]],
        answers=requests.answers(ws, entry),
        memo=local.remembered(ws, entry.id, "memo.json", Memo),
        trail=local.remembered(ws, entry.id, "trail.json", Trail),
        tampered=local.tampered(ws),
        weakened=local.weakened(ws),
    )


def _dependency(ws: Workspace, task_id: str) -> Dependency:
    result = parse_result(ws.disk.data(record_path(task_id, "result.md")) or b"").document
    outputs = [row.location or row.name for row in result.outputs[:20]]
    return Dependency(task_id, ws.entry(task_id).title, clip(result.summary, 3000), outputs)


def landing_feedback(templates: Templates, trail: Trail, landing_failure: str) -> str:
    """What the agent is told when its work has moved to a new base, or could not land."""
    if not landing_failure and not trail.dropped:
        return ""
    values = {"why": landing_failure, "lost": trail.dropped, "ignored": trail.ignored_made}
    return templates.render("prompts/rebuff", **values)
