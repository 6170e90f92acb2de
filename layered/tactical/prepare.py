"""Gets a dispatch ready for the core, here or on a worker: its assignment, and its worktree."""

from msgspec.structs import replace

from layered.checkout.changes import Trail
from layered.checkout.worktree import Worktree
from layered.checks.policy import policy_for
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip
from layered.contracts.reader import parse_result, parse_task
from layered.contracts.templates import Templates
from layered.dispatch import local
from layered.dispatch.memo import Memo
from layered.environment import Environment
from layered.git import worktrees
from layered.state.entries import Entry
from layered.store import requests
from layered.store.workspace import Workspace, record_path
from layered.tactical.assignment import Assignment, Dependency

_MOST_DEPENDENCIES = 20


def assignment_for(ws: Workspace, entry: Entry, data: bytes, dispatch: int) -> Assignment:
    """The part of an assignment that holds on any machine."""
    has_branch = entry.base and policy_for(parse_task(data).document, ws.settings).may_write
    return Assignment(
        branch=worktrees.branch_of(entry.id) if has_branch else None,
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


def move_in(
    tree: Worktree,
    assignment: Assignment,
    environment: Environment,
    templates: Templates,
    *,
    base: str,
    landing_failure: str,
    is_new: bool,
) -> Assignment:
    """Get a prepared worktree ready for its agent, and return the assignment for that tree.

    After a `landing_failure`, the work moves onto `base` and the agent is told why.
    """
    trail = assignment.trail
    feedback = ""
    if trail.before and trail.before.for_stranger:
        trail = replace(trail, before=None)  # That snapshot is of the project, not of this tree.
    if landing_failure:
        lost = tree.move_onto(base)
        feedback = templates.render("prompts/rebuff", why=landing_failure, lost=lost)
    if is_new or landing_failure:
        tree.set_up(environment)
    return replace(assignment, trail=trail, landing_feedback=feedback)
