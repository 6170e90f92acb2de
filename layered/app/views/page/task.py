"""All that the page shows of one task, but for its diff."""

import base64
import re
import time
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from layered.app.guardian import exam_tests
from layered.app.views import narration, queries
from layered.app.views.page.index import TaskIndex, TaskLine, line_of
from layered.checks import attempt_record
from layered.checks.attempt_record import AttemptRecord
from layered.checks.runners.table import is_test_file
from layered.contracts.models import Remark
from layered.contracts.reader import parse_task
from layered.dispatch.memo import Memo
from layered.state.entries import Entry
from layered.store import findings, records
from layered.store.workspace import Workspace, record_path
from layered.strategic.finished import Finished, agent_of, evidence_of

_OUTPUT = re.compile(r"(landing-)?check-\d+\.txt|(reminder-)?(reply\.md|stderr\.txt)|prompt\.md")
_LOG_BATCH = 5000
_LIVE_DIFF_S = 3  # How often the files of a running task are looked at.
_NOT_HISTORY = ("called", "returned")


def task_facts(index: TaskIndex, entry: Entry) -> dict[str, Any]:
    ws, ledger = index.ws, index.ws.ledger
    memo = records.remembered(ws, entry.id, "memo.json", Memo)
    has_result = entry.status and ws.disk.stat(record_path(entry.id, "result.md"))
    is_to_begin = entry.phase in ("queued", "dispatched") and not ledger.requests_of(entry.id)
    tick = int(time.time() / _LIVE_DIFF_S) if entry.lane else 0
    return {
        "line": index.get(entry.id) or line_of(ws, entry, entry.status or "queued"),
        "phase": entry.phase,
        "mode": entry.mode,
        "agent": agent_of(ws, entry),
        "worker": entry.worker,
        "source": entry.source,
        "duration_ms": entry.duration_ms,
        "usage": msgspec.structs.asdict(entry.usage),
        "branch": entry.onto if entry.landings else entry.branch,
        "commits": [after[:10] for _before, after in entry.landings],
        "blocked_by": index.get(ledger.blocked().get(entry.id, "")),
        "after": [line for name in entry.after if (line := index.get(name))],
        "dependants": index.dependants(entry.id),
        "builds_on_it": _builds_on(index, entry.id),
        "is_in_place": not entry.base,
        "is_paused": bool(ledger.halt),
        "parent": index.get(entry.parent),
        "discussion": memo.discussion or None,
        "models": memo.board.models if memo.board and not is_to_begin else [],
        "progress": _last_report(ws, entry) if entry.lane and entry.mode == "collab" else "",
        "notes": [{"text": n.text, "is_heard": n.number <= entry.heard} for n in entry.notes],
        "task": parse_task(records.judged_text(ws, entry)).document,
        "story": Finished(ws, entry) if has_result else None,
        "attempts": [_attempt(ws, entry, n) for n in range(1, entry.attempt + 1)],
        "evidence": evidence_of(ws, entry),
        "has_exam_tests": bool(exam_tests.to_add(ws, entry)),
        "next_to_review": index.next_to_review(entry.id),
        "revision": f"{entry.attempt} {entry.phase} {entry.updated_at} {tick}",
    }


def _builds_on(index: TaskIndex, task_id: str) -> list[TaskLine]:
    """The tasks that an undo with its dependants would take out or cancel."""
    found: dict[str, TaskLine] = {}
    names = [task_id]
    for name in names:
        new = {line.id: line for line in index.dependants(name) if line.id not in found}
        found |= new
        names += new
    return [line for line in found.values() if line.state not in ("undone", "cancelled")]


def _text(ws: Workspace, entry: Entry, attempt: int, name: str) -> str:
    data = ws.disk.data(record_path(entry.id, f"attempts/{attempt}/{name}"), limit=1 << 23)
    return (data or b"").decode(errors="replace")


def _attempt(ws: Workspace, entry: Entry, number: int) -> dict[str, Any]:
    folder = f"attempts/{number}"
    record = records.remembered(ws, entry.id, f"{folder}/{attempt_record.NAME}", AttemptRecord)
    names = sorted(filter(_OUTPUT.fullmatch, ws.disk.names(record_path(entry.id, folder))))
    checks = []
    for name in (name for name in names if "check-" in name):
        text = _text(ws, entry, number, name)
        command = text.partition("\n")[0].removeprefix("$ ")
        judged = [one.passed for one in record.checks if one.command == command]
        passed = judged[0] if judged and name[0] == "c" else text.endswith("[exit 0]\n")
        checks.append({"file": name, "command": command, "passed": passed})
    return {
        "number": number,
        "status": record.status,
        "reasons": [*record.reasons, *filter(None, [_text(ws, entry, number, "not-landed.md")])],
        "checks": checks,
        "files": [name for name in names if "check-" not in name],
        "proof": record.checks if number == entry.attempt else [],
    }


def output_of(ws: Workspace, entry: Entry, attempt: int, name: str) -> str | None:
    """A check's output, a prompt or a reply, as it was kept.

    Evidence comes in base64, so that a browser can only show it as a picture or save it.
    """
    if _OUTPUT.fullmatch(name):
        return _text(ws, entry, attempt, name)
    if not any(name in sides.values() for sides in evidence_of(ws, entry).values()):
        return None
    data = ws.disk.data(record_path(entry.id, name), limit=1 << 23)
    return base64.b64encode(data or b"").decode()


def is_test(ws: Workspace, path: str) -> bool:
    return is_test_file(path, tuple(ws.settings.checks.tests))


def remarks_on(ws: Workspace, entry: Entry) -> list[Remark]:
    return findings.result_of(ws, entry.id).options.remarks if entry.status else []


def _last_report(ws: Workspace, entry: Entry) -> str:
    name = record_path(entry.id, "events.jsonl")
    size = info.st_size if (info := ws.disk.stat(name)) else 0
    for raw in reversed(ws.disk.tail(name, max(size - (1 << 19), 0)).split(b"\n")):
        with suppress(msgspec.DecodeError, KeyError):
            if raw.startswith(b'{"type":"poll"'):
                return str(msgspec.json.decode(raw)["message"])
    return ""


def log_from(ws: Workspace, entry: Entry, offset: int) -> dict[str, Any]:
    """The next lines of a task's log, each as its time, its writer, its kind and its text."""
    tail = queries.EventTail(ws, entry.id)
    tail.offset = offset
    events = list(islice(tail, _LOG_BATCH))
    rows = []
    for event in events:
        kind = event.get("kind") if event.get("type") == "progress" else event.get("type")
        is_raw = kind in ("text", "reasoning", "tool", "gap")
        text = event.get("text") if is_raw else (narration.event_text(event) or "").strip()
        if "seq" in event and kind not in _NOT_HISTORY:
            kind = "history"
        if text:
            writer = event.get("agent", "") if "seq" not in event else ""
            rows.append([event.get("ts") or event.get("timestamp"), writer, kind, str(text)])
    return {"rows": rows, "offset": tail.offset, "has_more": len(events) == _LOG_BATCH}
