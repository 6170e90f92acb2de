"""How a task ends: its verdict, the wait for its landing, settling, and cancelling."""

import time
from typing import Any

from msgspec.structs import replace

from layered.contracts.markdown.text import shorten
from layered.contracts.models import Problem, Result, Status
from layered.contracts.phrases import advice, phrase
from layered.contracts.reader import parse_result
from layered.contracts.stops import Stopped
from layered.contracts.units import clock
from layered.contracts.writer import render
from layered.messages import _
from layered.state import phases
from layered.state.entries import Entry
from layered.state.lines import Cancelling, LandingFailed, Line, Settled, TaskEnding, Verdict
from layered.state.marks import Grounds
from layered.store import exams, lanes, records
from layered.store.workspace import Workspace, record_path
from layered.system.disk import digest


def _outcome(result: Result) -> dict[str, Any]:
    places = ", ".join(row.location or row.name for row in result.outputs)
    why = next((row.problem for row in result.problems if result.status != "done"), "")
    return {
        "status": result.status,
        **Grounds.of_result(result).flat(),
        "owed": result.options.owed,
        "reason": result.options.reason or "",
        "output": shorten(why or places or result.summary, 120),
        "duration_ms": result.options.duration_ms or 0,
    }


def record(
    ws: Workspace, lane: int, dispatch: int, result: Result, commit: str = "", **landing: str
) -> None:
    """Store a dispatch's result. With a `commit`, the task leaves its lane for the merge queue."""
    assert result.status
    data = shown = render(result, ws.templates).encode()
    if commit:  # Whoever reads task-result.md must not see a ✅ yet.
        note = Result(language=result.language, title=result.title, id=result.id)
        note.summary = phrase("landing", result.language)
        note.options.reason = "no_verdict"
        shown = render(note, ws.templates).encode()
    with ws.commit() as ledger:
        state = ledger.lane(lane)
        if not state.task or state.dispatch != dispatch:
            return
        if not phases.allows(ledger.phase_in(lane), "judge_branch" if commit else "judge"):
            return
        if state.cancelling:
            lanes.release(ws, lane, Stopped("edited"))
            return
        entry = ledger.open[state.task]
        has_agent = entry.phase == "claimed" and entry.mode != "checks"
        if has_agent and entry.unheard and result.status == "done":
            lanes.release(ws, lane, Stopped("told"))
            return
        records.notice_edit_while_running(ws, entry, wait=False)
        ws.disk.write(record_path(state.task, "result.md"), data, durable=True)
        lanes.publish_result(ws, lane, shown)
        line = Verdict(task=state.task, dispatch=dispatch, digest=digest(data), **_outcome(result))
        ws.record(replace(line, commit=commit, **landing))


def _end(ws: Workspace, *lines: Line, durable: bool = True) -> None:
    """Record the lines that end a task, whose exam then needs to be secret no longer."""
    exams.unseal(ws, lines[-1].task)
    ws.record(*lines, durable=durable)


def settle_lane(ws: Workspace, lane: int) -> None:
    """End the task in a lane, if its verdict is in."""
    with ws.commit() as ledger:
        if ledger.phase_in(lane) == "judged":
            settle(ws, ledger.open[ledger.lane(lane).task or ""])


def settle(ws: Workspace, entry: Entry, landed: tuple[str, str] | None = None) -> None:
    """End a task as its verdict says. Only under the workspace lock."""
    verdict = entry.verdict
    assert verdict
    path = record_path(entry.id, "result.md")
    data = ws.disk.data(path) or b""
    result = parse_result(data).document
    found = digest(data), result.id, result.status, result.options.dispatch
    if found != (verdict.digest, verdict.task, verdict.status, verdict.dispatch):
        problem = _("{path} is not the result that the executor wrote", path=ws.shown(path))
        line = Settled(task=entry.id, status="failed", reason="invalid_result", output=problem)
        _end(ws, replace(line, landed=landed))
        return
    if landed:
        _show_in_its_lane(ws, entry, data)
    values = {name: getattr(verdict, name) for name in TaskEnding.__struct_fields__}
    _end(ws, Settled(landed=landed, **values), durable=False)


def _show_in_its_lane(ws: Workspace, entry: Entry, data: bytes) -> None:
    """Replace the note that the task waits to land, unless its lane has had another task since."""
    lane = entry.verdict_lane
    if entry.verdict and ws.ledger.lane(lane).dispatch == entry.verdict.dispatch:
        lanes.publish_result(ws, lane, data)


def _overrule(
    ws: Workspace, entry: Entry, status: Status | None, reason: str, problem: str
) -> Result:
    """Rewrite the result of a task whose branch did not land, so that it no longer says done."""
    path = record_path(entry.id, "result.md")
    result = parse_result(ws.disk.data(path) or b"").document
    language = result.language
    result.status = status
    result.options.reason = reason
    result.options.proof = result.options.proof_reason = result.options.exam = None
    result.options.requirements = result.options.requirements_tested = None
    result.options.exception, result.options.owed = None, []
    exam = phrase("exam", language)  # The worker may read this result before it tries again.
    result.extra.sections = [one for one in result.extra.sections if one.heading != exam]
    where = phrase("on_branch", language, detail=result.options.branch)
    fix = advice("on_branch", language, entry.id)
    high = phrase("high", language)
    result.problems[:0] = [Problem(problem, high), Problem(where, high, fix)]
    data = render(result, ws.templates).encode()
    _show_in_its_lane(ws, entry, data)
    ws.disk.write(path, data, durable=True)
    return result


def fail_landing(
    ws: Workspace, entry: Entry, reason: str, detail: str, output: str, *, again: bool
) -> None:
    """Send a task whose work cannot land back to the queue or, if not `again`, end it."""
    with ws.commit():
        if not phases.allows(entry.phase, "send_back"):
            return
        for_the_agent = phrase(f"{reason}.landing", "en", detail=detail)
        line = LandingFailed(
            f"{for_the_agent}\n{output}", again, reason == "conflict", task=entry.id
        )
        problem = phrase(f"{reason}.landing", records.read(ws, entry.id).language, detail=detail)
        ws.disk.write(
            record_path(entry.id, f"attempts/{entry.attempt}/not-landed.md"), problem.encode()
        )
        if again:
            _overrule(ws, entry, None, "no_verdict", problem)
            ws.record(line)
        else:
            result = _overrule(ws, entry, "partial", reason, problem)
            _end(ws, line, Settled(task=entry.id, **_outcome(result)))


def settle_plan(ws: Workspace, task_id: str, result: Result) -> None:
    """End a task in mode `plan` or `manual`, which holds no lane."""
    started = ws.entry(task_id).started or time.time()
    result.options.duration_ms = round(max(time.time() - started, 0) * 1000)
    result.time = clock(result.options.duration_ms / 1000)
    ws.disk.write(
        record_path(task_id, "result.md"), render(result, ws.templates).encode(), durable=True
    )
    _end(ws, Settled(task=task_id, **_outcome(result)))


def cancel(ws: Workspace, entry: Entry, *, restart: bool = False) -> None:
    """Cancel a task and its children. With `restart`, a task that is out is only taken back.

    A claimed task ends once its executor has stopped the agent; any other ends at once.
    """
    with ws.commit() as ledger:
        for child in [child for child in ledger.open.values() if child.parent == entry.id]:
            cancel(ws, child)
        if entry.phase == "landing":  # It has not landed, so it is not done. Its branch stays.
            _overrule(ws, entry, "failed", "cancelled", phrase("cancelled", ws.language))
            _end(ws, Settled(task=entry.id, status="cancelled"))
        elif entry.phase == "judged":
            settle(ws, entry)
        elif entry.lane is not None:
            ws.record(Cancelling(restart, task=entry.id))
            if entry.phase == "dispatched":
                lanes.release(ws, entry.lane, Stopped("edited"))
        elif not restart:
            _end(ws, Settled(task=entry.id, status="cancelled"))
