"""What the guardian does to a task: cancel, retry, send back, steer, keep, accept or delete it."""

import time
from contextlib import suppress

from layered.app.workspace import require_guardian
from layered.checkout.tracking.trail import Trail
from layered.checkout.worktrees.pool import TreePool, owner_of
from layered.contracts.account import Account, drop_commands
from layered.contracts.markdown.text import block, shorten
from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_result
from layered.contracts.request_kinds import EVERY_AGENT
from layered.contracts.words import word
from layered.contracts.writer import render
from layered.dispatch import local, trails
from layered.errors import InvalidError, LayeredError
from layered.git import branches
from layered.git.repository import GitError, git_top
from layered.messages import N_, _
from layered.state.entries import UNDOING, Entry
from layered.state.lines import Accepted, Hidden, Kept, Retried, Told, Withdrawn
from layered.store import findings, verdicts
from layered.store.workspace import Workspace, record_path
from layered.strategic.landing.accepting import land_unchecked, take_in_place
from layered.strategic.session_state.state_file import bring_up_to_date

_CANCEL_WAIT_S = 15
_LONGEST_NOTE = 20_000


def cancel(ws: Workspace, task_id: str) -> Entry:
    """Cancel a task, and wait until its processes are gone or its executor seems stuck."""
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.status:
            raise InvalidError(
                _("{id} has ended already: {status}", id=entry.id, status=word(entry.status))
            )
        verdicts.cancel(ws, entry)
    deadline = time.monotonic() + _CANCEL_WAIT_S
    while (entry := ws.entry(entry.id)).lane and time.monotonic() < deadline:
        local.recover_if_dead(ws, entry.lane)
        time.sleep(0.05)
        ws.refresh()
    bring_up_to_date(ws, wait=False)
    return entry


def retry(ws: Workspace, task_id: str) -> Entry:
    with ws.commit() as ledger:
        entry = ws.entry(task_id)
        pauses = [r for r in ledger.requests.values() if r.rules.is_pause]
        paused = [r for r in pauses if r.task == entry.id or r.subject == EVERY_AGENT]
        if entry.status is None and not paused:
            text = N_("{id} has not ended: it is {state}")
            raise InvalidError(_(text, id=entry.id, state=word(ledger.states()[entry.id])))
        if entry.status == "done":
            raise InvalidError(
                _("{id} is done", id=entry.id),
                fix=_('`layered redo {id} "…"` sends it back', id=entry.id),
            )
        for request in paused:
            ws.record(Withdrawn(request.id, task=request.task or ""), durable=False)
        if entry.status:
            reopen(ws, entry)
    bring_up_to_date(ws, wait=False)
    return entry


def ended(ws: Workspace, task_id: str, fix: str = "") -> Entry:
    """A task that must have ended. `fix` may name it as `{id}`."""
    if (entry := ws.entry(task_id)).status is None:
        raise InvalidError(_("{id} has not ended", id=entry.id), fix=fix.format(id=entry.id))
    return entry


def reopen(ws: Workspace, entry: Entry) -> None:
    _start_from_what_is_there(ws, entry)
    ws.record(Retried(task=entry.id))


def redo(ws: Workspace, task_id: str, text: str) -> Entry:
    """Send an ended task back with a comment. It goes on from its work, in its conversation."""
    require_guardian(_("send a task back"))
    text = _note_text(text)
    with ws.commit():
        entry = ended(ws, task_id, _('`layered tell {id} "…"` steers it'))
        if entry.status == "undone":
            text += "\n(Your earlier change was taken out, so begin from the files as they are.)"
        _start_from_what_is_there(ws, entry)
        ws.record(Retried(is_redo=True, task=entry.id), Told(text, sends_back=True, task=entry.id))
    bring_up_to_date(ws, wait=False)
    return ws.entry(task_id)


def _start_from_what_is_there(ws: Workspace, entry: Entry) -> None:
    """Forget work that has landed or was undone, or the next attempt would make it again."""
    if UNDOING + entry.id in ws.ledger.flags:
        raise InvalidError(ws.ledger.flags[UNDOING + entry.id])
    trail, earlier = trails.load(ws, entry.id), findings.result_of(ws, entry.id).options
    if not entry.landed and entry.status != "undone":
        if entry.status == "done" and trail.spans:
            trail.sent_back_after = entry.attempt
            is_committed = ws.settings.commit and not entry.base
            trail.account = trail.account.next_round(earlier if is_committed else None)
            trails.save(ws, entry.id, trail)
        return
    if entry.branch and (top := git_top(ws.project)):
        if not entry.landed and trail.commit != trail.base:
            branches.make_free(top, f"{entry.id}-kept", trail.commit)
        with suppress(GitError):  # The guardian has committed there, so that is kept and used.
            branches.move(top, entry.branch, trail.commit, "")
    if lease := TreePool(ws).held_by(owner_of(entry)):
        TreePool(ws).drop(lease.name)
    account = Account() if entry.status == "undone" else trail.account.next_round(earlier)
    trails.save(ws, entry.id, Trail(spans=trail.spans, account=account))


def tell(ws: Workspace, task_id: str | None, text: str) -> Entry | None:
    """Leave a note for an open task's agent or, with no task, for the planner."""
    require_guardian(_("steer a task"))
    text = _note_text(text)
    with ws.commit():
        entry = ws.entry(task_id) if task_id else None
        if entry and entry.phase in ("judged", "landing", "ended"):
            fix = _('`layered redo {id} "…"` sends it back', id=entry.id)
            raise InvalidError(_("{id} has its verdict already", id=entry.id), fix=fix)
        if entry and entry.mode == "checks":
            raise InvalidError(_("{id} is only checks, so no agent would read it", id=entry.id))
        ws.record(Told(text, task=entry.id if entry else ""))
    return entry


def _note_text(text: str) -> str:
    if not (text := block(text)):
        raise LayeredError(_("the note is empty"))
    if len(text) > _LONGEST_NOTE:
        fix = _("put the rest in a file, and name that")
        raise LayeredError(_("the note is over {most:,} characters", most=_LONGEST_NOTE), fix=fix)
    return text


def keep(ws: Workspace, task_id: str) -> Entry:
    """Mark an ended task as looked at. Its verdict stays."""
    require_guardian(_("keep a task"))
    with ws.commit():
        ws.record(Kept(task=ended(ws, task_id).id))
    return ws.entry(task_id)


def note_in_result(ws: Workspace, entry: Entry, key: str, detail: str = "") -> None:
    """Add the guardian's decision and its time to a result. The verdict stays as it was."""
    path = record_path(entry.id, "result.md")
    parsed = parse_result(ws.disk.data(path) or b"")
    if not parsed.errors:
        result = parsed.document
        said = f"{time.strftime('%Y-%m-%d %H:%M')} {shorten(detail, 300)}".strip()
        result.extra.fields[phrase(key, result.language)] = said
        waits = phrase("on_branch", result.language, detail=result.options.branch)
        if key == "accepted":
            result.problems = [row for row in result.problems if row.problem != waits]
            drop_commands(result)
        ws.disk.write(path, render(result, ws.templates).encode(), durable=True)


def accept(ws: Workspace, task_id: str) -> Entry:
    """Count a task as done on the guardian's word, and land its work if that is on a branch.

    No check runs. The result keeps its verdict, and says that it was accepted.
    """
    require_guardian(_("accept a task"))
    if not (entry := _to_overrule(ws, task_id)).branch:
        take_in_place(ws, entry)  # Hooks may take long, so the workspace is not locked meanwhile.
    with ws.commit():
        entry = _to_overrule(ws, task_id)
        landed = land_unchecked(ws, entry) if entry.branch else None
        note_in_result(ws, entry, "accepted")
        ws.record(Accepted(landed, task=entry.id))
    bring_up_to_date(ws, wait=False)
    return ws.entry(task_id)


def _to_overrule(ws: Workspace, task_id: str) -> Entry:
    ws.refresh()
    entry = ws.entry(task_id)
    if entry.status not in ("partial", "failed"):
        state = word(entry.status) if entry.status else _("not finished")
        raise InvalidError(
            _("{id} is {state}, so there is no verdict to overrule", id=entry.id, state=state)
        )
    return entry


def delete(ws: Workspace, task_id: str) -> None:
    """Withdraw a task that is not running, and hide it from the API. Its record stays."""
    with ws.commit():
        entry = ws.entry(task_id)
        if entry.phase not in ("queued", "ended"):
            raise LayeredError(_("the task is running"), fix=_("cancel it first"))
        if entry.phase == "queued":
            verdicts.cancel(ws, entry)
        ws.record(Hidden(task=entry.id))
