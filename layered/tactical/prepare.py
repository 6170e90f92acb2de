"""Gets a dispatch ready for the core, here or on a worker: its assignment, and its worktree."""

from layered.agents.caller import Caller
from layered.checkout.changes import Trail
from layered.checkout.worktree import Worktree
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip
from layered.contracts.reader import parse_result, parse_task
from layered.dispatch import local
from layered.git import worktrees
from layered.state.entries import Entry
from layered.store import requests
from layered.store.workspace import Workspace, record_path
from layered.tactical.assignment import Assignment, Dependency, Memo

_MOST_DEPENDENCIES = 20


def assignment_for(ws: Workspace, entry: Entry, data: bytes, dispatch: int) -> Assignment:
    """All of it that holds on any machine."""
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
    )


def _dependency(ws: Workspace, task_id: str) -> Dependency:
    result = parse_result(ws.disk.data(record_path(task_id, "result.md")) or b"").document
    outputs = [row.location or row.name for row in result.outputs[:20]]
    return Dependency(task_id, ws.entry(task_id).title, clip(result.summary, 3000), outputs)


def reads_only(assignment: Assignment) -> bool:
    """Such a task shares a tree, and gets no branch."""
    return parse_task(assignment.text).document.type in ("verify", "discussion")


def move_in(
    ws: Workspace,
    tree: Worktree,
    assignment: Assignment,
    caller: Caller,
    base: str,
    landing_failure: str,
    *,
    is_new: bool,
) -> None:
    """`rebuff` is why the last attempt could not land. The work then moves onto `base`."""
    assignment.variables |= tree.variables()
    if assignment.trail.before and assignment.trail.before.for_stranger:
        assignment.trail.before = None
    if landing_failure:
        lost = worktrees.move_onto(tree.path, base)
        assignment.landing_failure = ws.templates.render(
            "prompts/rebuff", why=landing_failure, lost=lost
        )
    if is_new or landing_failure:
        caller.variables = {"LAYERED_TASK_ID": assignment.task_id, **assignment.variables}
        tree.set_up(caller)
