"""Gets a dispatch ready for the core, here or on a worker."""

from itertools import islice

from layered.checkout.tracking.trail import Trail
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.templates import Templates
from layered.dispatch import trails
from layered.dispatch.memo import Memo
from layered.state.entries import Entry
from layered.store import exams, findings, records, requests
from layered.store.workspace import Workspace
from layered.tactical.assignment import Assignment, Background, EarlierTask

_MOST_DEPENDENCIES = 20
_MOST_SIBLINGS = 8  # That have ended, and as many that are open.


def assignment_for(ws: Workspace, entry: Entry, data: bytes, dispatch: int) -> Assignment:
    """The part of an assignment that holds on any machine."""
    return Assignment(
        task_id=entry.id,
        text=decode(data).text,
        dispatch=dispatch,
        run_id=ws.control.run_id(),
        attempt=entry.attempt,
        attempts_before=entry.attempts_before,
        is_redo=entry.is_redo,
        usage=entry.usage,
        usual_s=ws.ledger.usual_duration_s(entry.mode),
        dependencies=[_earlier(ws, ws.entry(name)) for name in entry.after[:_MOST_DEPENDENCIES]],
        background=_background(ws, entry),
        answers=requests.answers(ws, entry),
        grants=ws.control.grants(),
        memo=records.remembered(ws, entry.id, "memo.json", Memo),
        trail=trails.load(ws, entry.id),
        paper=exams.sealed(ws, entry.id),
        tampered=trails.tampered(ws),
        weakened=trails.weakened(ws),
        owed=ws.ledger.owed_tests(),
        conflicts=entry.conflicts,
    )


def _background(ws: Workspace, entry: Entry) -> Background:
    ledger = ws.ledger
    if not ledger.goal_above(entry):
        return Background()
    ended = findings.ended_under(ws, entry.parent)
    others = (e for e in ledger.open.values() if e.parent == entry.parent and e is not entry)
    siblings = [
        *(e for e in ended[-_MOST_SIBLINGS:] if e.status != "cancelled" and not e.replaced_by),
        *islice(others, _MOST_SIBLINGS),
    ]
    replaced = [e for e in ended if e.replaced_by == entry.id and e.attempt]
    return Background(
        goal=ledger.told_of_the_goal(entry),
        siblings=[f"{e.id} ({_standing(e)}): {shorten(e.title, 100)}" for e in siblings],
        lessons=findings.lessons(ws, entry.parent),
        predecessors=[_earlier(ws, one) for one in replaced[-2:]],
    )


def _standing(entry: Entry) -> str:
    return entry.status or ("queued" if entry.phase == "queued" else "under way")


def _earlier(ws: Workspace, entry: Entry) -> EarlierTask:
    result = findings.result_of(ws, entry.id)
    return EarlierTask(
        id=entry.id,
        title=entry.title,
        summary=clip(result.summary, 3000),
        outputs=[row.location or row.name for row in result.outputs[:20]],
        problems=[shorten(row.problem, 300) for row in result.problems[:3]],
        check_output=findings.failed_check_output(ws, entry),
        changed=result.options.changed_files[:20],
        branch=result.options.branch,
    )


def landing_feedback(templates: Templates, trail: Trail, landing_failure: str) -> str:
    """What the agent is told when its work has moved to a new base, or could not land."""
    if not landing_failure and not trail.dropped:
        return ""
    values = {"why": landing_failure, "lost": trail.dropped, "ignored": trail.ignored_made}
    return templates.render("prompts/rebuff", **values)
