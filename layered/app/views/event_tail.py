"""Follows a workspace: its journal, and the events of its running tasks, in order."""

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from layered.app.views.queries import EventTail
from layered.state import lines
from layered.store.workspace import Workspace

TaskEvent = tuple[str, dict[str, Any]]


class Follower:
    """Follows a workspace from now on.

    A follower opens its own workspace handle, so that it can run on its own thread.
    """

    def __init__(self, ws: Workspace) -> None:
        self.ws = ws.reopen()
        self.ws.refresh()
        self._since = datetime.now(UTC).isoformat(timespec="microseconds")[:26]
        self._new: deque[lines.Line] = deque()
        self.ws.journal.listeners.append(self._new.append)
        self._tails: dict[str, EventTail] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self.ws.ledger.under_way())

    def poll(self) -> Iterator[TaskEvent]:
        """What is new, each with its task's ID, which is empty for the workspace's own lines."""
        ledger = self.ws.refresh()
        while self._new:
            line = self._new.popleft()
            if line.task in self._tails or isinstance(line, lines.Dispatched):
                yield from self._drain(line.task, line.seq)
            yield line.task, msgspec.to_builtins(line)
            if isinstance(line, lines.Settled | lines.Released | lines.LandingFailed):
                self._tails.pop(line.task, None)
        for entry in ledger.under_way():
            yield from self._drain(entry.id, None)

    def _drain(self, task_id: str, until_seq: int | None) -> Iterator[TaskEvent]:
        """Yield a task's new events that come before the journal line `until_seq`.

        A task's events repeat its journal lines, which says how the two interleave.
        """
        is_history = task_id not in self._tails and until_seq
        tail = self._tails.setdefault(task_id, EventTail(self.ws, task_id))
        offset = tail.offset
        for event in tail:
            if event.get("seq", 0) >= (until_seq or self.ws.ledger.seq + 1):
                if event["seq"] != until_seq:
                    tail.offset = offset
                return
            offset = tail.offset
            is_new = str(event.get("ts") or event.get("timestamp")) >= self._since
            if "seq" not in event and is_new and not is_history:
                yield task_id, event
