"""Every task in a line, kept up to date from the journal, so a long history slows no update."""

import heapq
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from graphlib import CycleError, TopologicalSorter
from itertools import chain, dropwhile, islice
from typing import Literal, cast

from msgspec import Struct

from layered.app.guardian.review import needs_a_look
from layered.contracts.markdown.text import code
from layered.contracts.wire import TaskState
from layered.state.entries import Entry
from layered.state.ledger import Ledger
from layered.store.workspace import Workspace
from layered.strategic.planning.goals import is_replaced

# A task's state, with `done` told apart by what it rests on.
Group = TaskState | Literal["proven", "claimed", "accepted", "replaced"]
PAGE = 15


class TaskLine(Struct, gc=False):
    id: str
    title: str
    state: TaskState
    group: Group
    notes: dict[str, list[str]]  # The words beside its state, by language.
    doubt: int
    why: str
    priority: int
    after: tuple[str, ...]
    replaced_by: str
    started: float
    ended: float
    cost_usd: float | None
    is_new: bool  # The guardian has not looked at it.


def line_of(ws: Workspace, entry: Entry, state: TaskState) -> TaskLine:
    grounds, group = entry.grounds, cast(Group, state)
    if grounds.rung and grounds.rung not in ("checked", "reviewed") and not grounds.is_broken:
        group = grounds.rung
    elif state in ("partial", "failed", "cancelled") and is_replaced(ws.ledger, entry):
        group = "replaced"
    return TaskLine(
        id=entry.id,
        title=entry.title,
        state=state,
        group=group,
        notes={"en": grounds.said("en"), "zh": grounds.said("zh")},
        doubt=grounds.doubt,
        why=entry.output
        if state != "done"
        else "; ".join(map(code, ws.ledger.broken.get(entry.id, []))),
        priority=entry.priority,
        after=entry.after,
        replaced_by=entry.replaced_by if group == "replaced" else "",
        started=entry.started,
        ended=entry.ended_at if entry.status else 0,
        cost_usd=entry.usage.cost_usd,
        is_new=needs_a_look(ws, entry),
    )


def running_order(ledger: Ledger) -> list[Entry]:
    """The open tasks as one lane would take them. Those that are blocked come last."""
    blocked = ledger.blocked()
    graph = {e.id: [n for n in e.after if n in ledger.open] for e in ledger.open.values()}
    sorter = TopologicalSorter(graph)
    with suppress(CycleError):  # The tasks outside the cycle are still sorted.
        sorter.prepare()

    def rank(e: Entry) -> tuple[bool, bool, bool, int, int, str]:
        return e.phase == "queued", e.id in blocked, e.rank > 0, e.priority, e.rank, e.id

    heap: list[tuple[bool, bool, bool, int, int, str]] = []
    order = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(heap, rank(ledger.open[name]))
        order.append(ledger.open[heapq.heappop(heap)[-1]])
        sorter.done(order[-1].id)
    return order


class TaskIndex:
    """Any thread may use it, inside `current`."""

    def __init__(self, ws: Workspace) -> None:
        self.ws = ws.reopen()
        self.open: dict[str, TaskLine] = {}
        self.ended: dict[str, TaskLine] = {}  # Oldest first.
        self.short: dict[str, TaskLine] = {}  # The failed and partial ones that stand.
        self._to_review: list[dict[str, None]] = [{} for _ in range(6)]  # By doubt.
        self._needed_by: dict[str, set[str]] = {}
        self._counts = Counter[str]()
        self._lock = threading.Lock()
        self._seen: tuple[Ledger, int] | None = None
        self._changed: dict[str, None] = {}
        self.ws.refresh()
        self.ws.journal.listeners.append(lambda line: self._changed.setdefault(line.task))
        with self.current():  # Reads the history, so that the first visitor need not wait for that.
            pass

    @contextmanager
    def current(self) -> Iterator["TaskIndex"]:
        with self._lock:
            ledger = self.ws.refresh()
            if not self._seen or self._seen[0] is not ledger:  # The journal may have been replaced.
                for name in list(self.ended):
                    self._forget(name)
                for entry in ledger.ended.values():
                    self._put(entry)
            if not self._seen or self._seen[1] != ledger.seq:
                self._update(ledger)
            self._seen = ledger, ledger.seq
            yield self

    def _update(self, ledger: Ledger) -> None:
        changed, self._changed = self._changed, {}
        if any(ledger.ended.status(name) == "cancelled" for name in changed):
            # A replacement that is withdrawn replaces nothing.
            changed |= {line.id: None for line in self.ended.values() if line.replaced_by}
        for name in changed:
            if name not in ledger.open and (entry := ledger.get(name)) and not entry.hidden:
                self._put(entry)
            else:
                self._forget(name)
        states = ledger.states()
        self.open = {e.id: line_of(self.ws, e, states[e.id]) for e in running_order(ledger)}

    def _put(self, entry: Entry) -> None:
        if entry.hidden or not entry.status:
            return
        self._forget(entry.id, keeps_place=True)
        line = self.ended[entry.id] = line_of(self.ws, entry, entry.status)
        self._counts[line.group] += 1
        if line.group in ("partial", "failed") and line.is_new:
            self.short[line.id] = line
        if line.is_new:
            self._to_review[entry.grounds.doubt][line.id] = None
        for name in entry.after:
            self._needed_by.setdefault(name, set()).add(line.id)

    def _forget(self, name: str, *, keeps_place: bool = False) -> None:
        if line := self.ended.get(name) if keeps_place else self.ended.pop(name, None):
            self._counts[line.group] -= 1
            self.short.pop(name, None)
            for names in self._to_review:
                names.pop(name, None)

    def get(self, name: str) -> TaskLine | None:
        return self.open.get(name) or self.ended.get(name)

    def counts(self) -> dict[str, int]:
        found = self._counts + Counter(line.group for line in self.open.values())
        return dict(found + Counter(new=sum(map(len, self._to_review))))

    def to_review(self) -> Iterator[str]:
        return chain.from_iterable(reversed(self._to_review))

    def next_to_review(self, after: str) -> str | None:
        """The one that follows in the order of review, which goes round."""
        rest = islice(dropwhile(lambda name: name != after, self.to_review()), 1, None)
        return next((name for name in chain(rest, self.to_review()) if name != after), None)

    def dependants(self, name: str) -> list[TaskLine]:
        ended = [self.ended[n] for n in sorted(self._needed_by.get(name, ())) if n in self.ended]
        return [*ended, *(line for line in self.open.values() if name in line.after)]

    def find(self, words: str, group: str, page: int) -> tuple[list[TaskLine], int]:
        """A page of tasks, and how many match: the open in running order, then the newest."""
        lines: Iterator[TaskLine] = chain(self.open.values(), reversed(self.ended.values()))
        total = len(self.open) + len(self.ended)
        if group == "new":
            lines = (self.ended[name] for name in self.to_review())
        elif group:
            lines = (line for line in lines if line.group == group)
        if group:
            total = self.counts().get(group, 0)
        if wanted := words.casefold().split():
            texts = ((line, f"{line.id} {line.title} {line.why}".casefold()) for line in lines)
            found = [line for line, text in texts if all(word in text for word in wanted)]
            lines, total = iter(found), len(found)
        start = min(page * PAGE, max(total - 1, 0) // PAGE * PAGE)
        return list(islice(lines, start, min(start + PAGE, total))), total
