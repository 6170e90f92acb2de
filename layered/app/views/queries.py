"""What the front doors show. Nothing here writes or runs anything."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from layered.contracts.models import Task
from layered.contracts.wire import TaskState
from layered.messages import _
from layered.state.entries import Entry
from layered.state.ledger import Ledger
from layered.state.marks import Grounds
from layered.store import journal
from layered.store.workspace import Workspace, record_path


class Row(Grounds, frozen=True):
    id: str
    title: str
    state: TaskState
    attempt: int
    priority: str
    after: tuple[str, ...]
    reason: str
    parent: str
    depth: int = 0


class LaneView(Struct):
    lane: int
    executor: bool
    task: str | None
    title: str | None
    claimed: bool
    worker: str | None


def row(entry: Entry, state: TaskState, grounds: Grounds | None = None) -> Row:
    return Row(
        id=entry.id,
        title=entry.title,
        state=state,
        attempt=entry.attempt,
        priority=f"P{entry.priority}",
        after=entry.after,
        reason=entry.reason,
        parent=entry.parent,
        **(grounds or entry.grounds).flat(),
    )


def rows(ledger: Ledger) -> list[Row]:
    """Every task, in the order in which they were added."""
    states = ledger.states()
    entries = sorted([*ledger.ended.values(), *ledger.open.values()], key=lambda e: e.added_seq)
    return [row(entry, entry.status or states[entry.id]) for entry in entries]


def _branch(
    ledger: Ledger, states: dict[str, TaskState], entry: Entry, depth: int
) -> Iterator[Row]:
    yield msgspec.structs.replace(row(entry, entry.status or states[entry.id]), depth=depth)
    if entry.mode == "plan":
        children = (
            e for e in [*ledger.ended.values(), *ledger.open.values()] if e.parent == entry.id
        )
        for child in sorted(children, key=lambda e: e.added_seq):
            yield from _branch(ledger, states, child, depth + 1)


class Overview:
    """The workspace at a glance. Its attributes are the keys of `status --json`."""

    def __init__(self, ws: Workspace) -> None:
        from layered.app.guardian.review import short_of
        from layered.app.views.surroundings import standing_of  # `list` does without git.

        ledger = ws.refresh()
        states, short, goal = ledger.states(), short_of(ws), ledger.goals.get("")
        standing = standing_of(ws, len(short))
        plans = (e for e in ledger.open.values() if e.phase == "planning" and not e.parent)
        self.workspace = str(ws.root)
        self.strategist = ws.control.strategist_lock().is_held()
        self.counts = dict(ledger.ended.statuses() + Counter(states.values()))
        self.lanes = list(_lanes(ledger, ws.control.served_lanes()))
        self.landing = [row(ledger.open[name], states[name]) for name in ledger.landing]
        self.queue = [row(entry, states[entry.id]) for entry in ledger.queue()]
        self.recent = [row(entry, entry.status or "done") for entry in ledger.last_ended()[-5:]]
        self.requests = list(ledger.requests.values())
        self.problems = standing.problems
        self.calls = ledger.calls
        self.usage = ledger.usage
        self.goal = goal.text if goal and not goal.achieved else None
        # The tasks in mode `plan` that are under way, each above its own.
        self.tree = [row for plan in plans for row in _branch(ledger, states, plan, 0)]
        self.resting = standing.resting
        self.turn = standing.turn
        self.next = standing.next
        self.standing = standing.text
        self.paused = bool(ledger.halt)
        self.branch = ledger.gathering.branch or None
        # What fell short, however long ago, until the guardian decides on it.
        self.short = [row(entry, entry.status or "failed") for entry in short]
        self.doubts = standing.doubts


def _lanes(ledger: Ledger, served: list[int]) -> Iterator[LaneView]:
    for number in sorted({1, *served, *(n for n, lane in ledger.lanes.items() if lane.task)}):
        lane = ledger.lane(number)
        title = ledger.open[lane.task].title if lane.task else None
        claimed = ledger.phase_in(number) not in (None, "dispatched")
        yield LaneView(number, number in served, lane.task, title, claimed, lane.worker or None)


def details(ws: Workspace, entry: Entry) -> dict[str, Any]:
    from layered.contracts.reader import parse_result, parse_task
    from layered.store.records import judged_text
    from layered.strategic.finished import Finished, agent_of, evidence_of

    ledger = ws.ledger
    task = judged_text(ws, entry)
    result = result_data(ws, entry)
    found: dict[str, Any] = msgspec.to_builtins(
        row(entry, entry.status or ledger.states()[entry.id])
    )
    return found | {
        "agent": agent_of(ws, entry),
        "concerns": Finished(ws, entry).concerns if entry.status else [],
        "evidence": [
            ws.shown(record_path(entry.id, path))
            for sides in evidence_of(ws, entry).values()
            for path in sides.values()
        ],
        "record": str(ws.root / "tasks" / entry.id),
        "usage": msgspec.structs.asdict(entry.usage),
        "notes": [{"text": note.text, "heard": note.number <= entry.heard} for note in entry.notes],
        "requests": msgspec.to_builtins(ledger.requests_of(entry.id)),
        "task": parse_task(task).to_json(),
        "result": parse_result(result).to_json() if result else None,
    }


def documents(ws: Workspace, entry: Entry) -> list[tuple[str, bytes]]:
    """The task as it was judged and, once it has ended, its result. Each comes with a heading."""
    from layered.store.records import judged_text

    path = record_path(entry.id)
    task = judged_text(ws, entry)
    heading = ws.shown(path)
    if task != ws.disk.data(path):
        heading += _(", as it was handed out; the file has been edited since")
    found = [(heading, task)]
    if result := result_data(ws, entry):
        found.append((ws.shown(record_path(entry.id, "result.md")), result))
    return found


def result_data(ws: Workspace, entry: Entry) -> bytes | None:
    return ws.disk.data(record_path(entry.id, "result.md")) if entry.status else None


def approved_task(ws: Workspace, entry: Entry) -> Task:
    from layered.store import records

    return records.read(ws, entry.id)


def has_ended(ws: Workspace, task_id: str) -> bool:
    """Whether a task has ended. If so, the last line is in its events too."""
    with ws.commit():
        return ws.entry(task_id).status is not None


def journal_lines(ws: Workspace) -> list[bytes]:
    """The journal's whole lines."""
    data = ws.disk.data(journal.NAME, limit=1 << 31) or b""
    return [raw for raw in data.split(b"\n")[:-1] if raw.strip()]


class EventTail:
    """Reads a task's events.jsonl a whole line at a time, however far it has grown."""

    def __init__(self, ws: Workspace, task_id: str) -> None:
        self._disk = ws.disk
        self._name = record_path(task_id, "events.jsonl")
        self.offset = 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while whole := self._disk.tail(self._name, self.offset).split(b"\n")[:-1]:
            for raw in whole:
                self.offset += len(raw) + 1
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # Torn by a crash.
                    yield msgspec.json.decode(raw, type=dict[str, Any])
