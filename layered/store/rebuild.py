"""Makes a lost journal again, as far as the tasks' records allow."""

from contextlib import suppress

import msgspec

from layered.contracts.phrases import phrase
from layered.contracts.reader import parse_result, parse_task
from layered.contracts.units import is_safe_id
from layered.errors import InvalidError
from layered.settings.schema import FORMAT
from layered.state.lines import Added, Flagged, Line, Opened, Settled, Undone
from layered.store import journal, records
from layered.store.workspace import Workspace, record_path


def _repeated(ws: Workspace, task_id: str) -> list[Line]:
    """Return the journal lines that a task's events.jsonl repeats."""
    found = []
    for raw in (ws.disk.data(record_path(task_id, "events.jsonl"), limit=1 << 30) or b"").split(
        b"\n"
    ):
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            found.append(journal.decode_line(raw))
    return found if any(isinstance(line, Added) for line in found) else []


def _from_documents(ws: Workspace, task_id: str) -> list[Line]:
    """Make journal lines from a task's task.md and result.md.

    With no events nothing shows that a `done` was checked, so it counts as claimed.
    """
    data = ws.disk.data(record_path(task_id)) or b""
    task = parse_task(data).document
    found: list[Line] = [Added(source="command", **records.facts(task_id, task, data))]
    if task.is_draft:
        found.append(
            Flagged(
                record_path(task_id), records.draft_note(ws, record_path(task_id)), task=task_id
            )
        )
    result = parse_result(ws.disk.data(record_path(task_id, "result.md")) or b"").document
    if status := result.status:
        found.append(
            Settled(task=task_id, status=status, assurance="claimed" if status == "done" else None)
        )
    if status and phrase("undone", result.language) in result.extra.fields:
        found.append(Undone(task=task_id))
    return found


def rebuild(ws: Workspace) -> int:
    """Rebuild the journal, and return how many tasks came back.

    The goal, the queue's order and budget resets are lost.
    """
    names = [n for n in ws.disk.names("tasks") if is_safe_id(n) and ws.disk.stat(record_path(n))]
    if not names:
        return 0
    with ws.commit() as ledger:
        if ledger.seq:
            return 0
        repeated: list[Line] = []
        made: list[Line] = []
        for name in names:
            with suppress(InvalidError):
                found = _repeated(ws, name)
                repeated += found
                if not found:
                    made += _from_documents(ws, name)
        lines = [Opened(FORMAT, seq=1), *sorted(repeated, key=lambda line: line.seq)]
        ws.disk.write(
            journal.NAME,
            b"".join(msgspec.json.encode(line) + b"\n" for line in lines),
            durable=True,
        )
        ws.refresh()
        if made:
            ws.record(*made)
    return len(names)
