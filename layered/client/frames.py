"""The events of the task API, as they come in server-sent frames."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import httpx2

LONGEST_EVENT = 8 << 20


@dataclass(frozen=True, slots=True)
class Event:
    """`type` is `progress`, `confirmation` or `finish`; a server may send others."""

    type: str
    data: dict[str, Any] = field(default_factory=dict)
    id: str | None = None


def read_events(source: Iterable[httpx2.ServerSentEvent]) -> Iterator[Event]:
    """The task API's events in a stream. A frame that is empty or is not JSON is passed over."""
    last_id = ""
    for frame in source:
        own_id = frame.id if frame.id != last_id else None  # A frame with none repeats the last.
        last_id = frame.id
        try:
            body = frame.json()
        except (ValueError, RecursionError):
            continue
        match body:
            case {"type": str(kind), "data": dict(data)}:
                yield Event(kind, data, own_id)
            case dict(data) if frame.event != "message":
                yield Event(frame.event, data, own_id)
