"""Letters between the two sides of a dispatch: sent as signals, and read from the history."""

import asyncio
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
from temporalio.api.enums.v1 import EventType
from temporalio.client import WorkflowHandle
from temporalio.service import RPCError

from layered.cluster.link import RETRY_S, Link, is_gone
from layered.cluster.messages import Down, Sorter, Up, pack
from layered.cluster.workflows import DOWN, UP

Letter = list[Down | Up]
_ENDINGS = (
    EventType.EVENT_TYPE_ACTIVITY_TASK_COMPLETED,
    EventType.EVENT_TYPE_ACTIVITY_TASK_FAILED,
    EventType.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT,
)


class Mailbox:
    """Sends and receives the letters of one side of a dispatch.

    `deliver` gets each letter since the start, once and in order, and None when the dispatch is
    over. It is called on the link's loop, so it must not block.
    """

    def __init__(
        self,
        link: Link,
        handle: WorkflowHandle[Any, Any],
        reads: str,
        deliver: Callable[[Letter | None], None],
    ) -> None:
        self._link = link
        self._handle = handle
        self._reads = reads
        self._deliver = deliver
        self.sent_bytes = self.sent_parts = 0
        self._reading = link.start(self._read())

    def close(self) -> None:
        self._reading.cancel()

    def send(self, messages: Sequence[Down | Up], gives_up: Callable[[], object]) -> bool:
        """Send `messages` as one letter, and return whether the letter arrived.

        Retries until it arrives, the dispatch is over, or the caller `gives_up`.
        """
        name = UP if self._reads == DOWN else DOWN
        for part in pack(messages):
            if not self._link.persist(partial(self._handle.signal, name, part), gives_up):
                return False
            self.sent_bytes += len(part)
            self.sent_parts += 1
        return True

    async def _read(self) -> None:
        sorter = Sorter()
        try:
            while True:
                try:
                    return await self._follow(sorter)
                except RPCError as error:
                    if is_gone(error):
                        return None
                    await asyncio.sleep(RETRY_S)
        finally:
            self._deliver(None)

    async def _follow(self, sorter: Sorter) -> None:
        async for event in self._handle.fetch_history_events(wait_new_event=True):
            if event.event_type in _ENDINGS:
                return
            signal = event.workflow_execution_signaled_event_attributes
            if signal.signal_name == self._reads:
                with suppress(msgspec.DecodeError, zlib.error, LookupError):  # Not one of ours.
                    if letter := sorter.add(signal.input.payloads[0].data):
                        self._deliver(letter)
