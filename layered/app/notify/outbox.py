"""The queue of notices for one notifier.

A notifier may be slow, so only the newest progress of a task is kept.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from layered.contracts.wire import Request

_MOST_WAITING = 200


@dataclass(frozen=True, slots=True)
class Notice:
    task: str
    kind: str  # A report's kind, a task's ending, or `request`.
    title: str
    message: str
    request: Request | None = None


class Outbox:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[Notice] = []
        self._in_flight: Notice | None = None
        self._closed = False

    def put(self, notice: Notice) -> None:
        with self._changed:
            self.drop(lambda old: old.task == notice.task and old.kind == "running")
            self._waiting.append(notice)
            if len(self._waiting) > _MOST_WAITING:
                without_request = (old for old in self._waiting if not old.request)
                self._waiting.remove(next(without_request, self._waiting[0]))
            self._changed.notify_all()

    def drop(self, is_stale: Callable[[Notice], bool]) -> None:
        with self._changed:
            self._waiting = [notice for notice in self._waiting if not is_stale(notice)]

    def take(self) -> Notice | None:
        """Wait for the next notice, requests first. Returns None once the outbox is closed.

        The call also marks the notice that was taken before as delivered.
        """
        with self._changed:
            self._in_flight = None
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._waiting or self._closed)
            if not self._closed:
                with_request = (notice for notice in self._waiting if notice.request)
                self._in_flight = next(with_request, self._waiting[0])
                self._waiting.remove(self._in_flight)
            return self._in_flight

    def close(self, wait_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting and not self._in_flight, wait_s)
            self._closed = True
            self._changed.notify_all()
