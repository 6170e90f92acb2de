"""Server-sent events. A feed is read once for all its readers, and each reads at its own pace."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from layered.app.views.event_tail import Follower
from layered.app.views.queries import EventTail, journal_lines
from layered.app.workspace import Workspace
from layered.errors import LayeredError
from layered.web import tasks

KEEP_ALIVE_S = 15
_BUSY_S = 0.02
_IDLE_S = 0.25
_BATCH = 500
_RING = 5000


def frame(kind: str, data: object, number: int | None) -> bytes:
    """Encode one event with LF, one data line and ASCII only, as the existing client needs."""
    head = "" if number is None else f"id: {number}\n"
    return f"{head}event: message\ndata: {json.dumps({'type': kind, 'data': data})}\n\n".encode()


class _TaskFeed:
    def __init__(self, ws: Workspace, task_id: str, on_frame: Callable[[], None]) -> None:
        self._on_frame = on_frame
        self._ws = ws
        self._task_id = task_id
        self._tail = EventTail(ws, task_id)
        self._unread: deque[dict[str, Any]] = deque()
        self.frames: list[bytes] = []
        self.is_over = False
        self._ended_polls = 0

    def poll(self) -> None:
        """Turn the task's new events into frames.

        The feed never runs ahead of the ledger, which says which `settled` line is the last.
        """
        ws, unread = self._ws, self._unread
        entry = ws.entry(self._task_id)
        unread.extend(self._tail)
        while unread and not self.is_over and unread[0].get("seq", 0) <= ws.ledger.seq:
            if event := tasks.to_event(ws, entry, unread.popleft()):
                self._add(*event)
        self._ended_polls = self._ended_polls + 1 if entry.status else 0
        if not self.is_over and self._ended_polls > 25:  # A crash kept the line out of its events.
            self._add("finish", tasks.finish(ws, entry))

    def _add(self, kind: str, data: dict[str, Any]) -> None:
        self.frames.append(frame(kind, data, len(self.frames) + 1))
        self.is_over = kind == "finish"
        self._on_frame()


class Hub:
    """Feeds the event streams from the server's event loop, with its own workspace handle."""

    def __init__(self, ws: Workspace, is_closing: Callable[[], bool]) -> None:
        self._follower = Follower(ws)
        self._is_closing = is_closing
        self._ws = self._follower.ws
        self._feeds = WeakValueDictionary[str, _TaskFeed]()  # Each lasts while it has a reader.
        self._ring: deque[bytes] = deque(maxlen=_RING)
        self._count = 0  # Of all frames that have passed through the ring.
        self._changed = asyncio.Event()
        self.latest: dict[str, dict[str, Any]] = {}  # The last progress of each running task.

    async def run(self) -> None:
        while True:
            with suppress(LayeredError):  # The routes report a workspace that is gone.
                self._poll()
            await asyncio.sleep(_BUSY_S if self._feeds or self._follower.is_busy else _IDLE_S)

    def _poll(self) -> None:
        for task_id, line in self._follower.poll():
            if "seq" in line:
                self._pass("journal", line, line["seq"])
            elif (entry := self._ws.ledger.get(task_id)) and (
                event := tasks.to_event(self._ws, entry, line)
            ):
                self._pass(event[0], {"task": task_id, **event[1]}, None)
                shown = "percentage" if "percentage" in event[1] else "message"
                self.latest[task_id] = self.latest.get(task_id, {}) | {shown: event[1][shown]}
        self.latest = {
            name: data for name, data in self.latest.items() if name in self._ws.ledger.open
        }
        for feed in self._feeds.values():
            feed.poll()
        if self._is_closing():
            self._wake_readers()

    def _wake_readers(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _pass(self, kind: str, data: object, number: int | None) -> None:
        self._ring.append(frame(kind, data, number))
        self._count += 1
        self._wake_readers()

    async def _until(self, has_news: Callable[[], bool]) -> bool:
        """Wait for news. Returns False when it is time for a keep-alive comment."""
        with suppress(TimeoutError):
            async with asyncio.timeout(KEEP_ALIVE_S):
                while not has_news() and not self._is_closing():
                    await self._changed.wait()
            return True
        return False

    async def task_events(self, task_id: str, after: int) -> AsyncIterator[bytes]:
        self._poll()
        feed = self._feeds.get(task_id)
        if not feed or (feed.is_over and task_id in self._ws.ledger.open):
            feed = self._feeds[task_id] = _TaskFeed(self._ws, task_id, self._wake_readers)
            feed.poll()
        yield b": open\n\n"
        while not self._is_closing() and not (feed.is_over and after >= len(feed.frames)):
            if batch := feed.frames[after : after + _BATCH]:
                after += len(batch)
                yield b"".join(batch)
            elif not await self._until(lambda: len(feed.frames) > after or feed.is_over):  # noqa: B023
                yield b": alive\n\n"

    async def workspace_events(self, after: int | None) -> AsyncIterator[bytes]:
        """Yield the whole workspace's frames.

        Journal lines have their `seq` as ID, and can be resumed. Progress is only live.
        """
        self._poll()
        position, seq = self._count, self._ws.ledger.seq
        yield b": open\n\n"
        if after is not None and after < seq:
            for raw in await asyncio.to_thread(journal_lines, self._ws):
                if after < (line := json.loads(raw))["seq"] <= seq:
                    yield frame("journal", line, line["seq"])
        # A reader that falls off the ring is let go, and resumes from the journal.
        while not self._is_closing() and (behind := self._count - position) <= len(self._ring):
            if behind:
                position = self._count
                yield b"".join(list(self._ring)[-behind:])
            elif not await self._until(lambda: self._count > position):  # noqa: B023
                yield b": alive\n\n"
