"""Reads server-sent events from chunks that may end anywhere, even inside a character."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

_LINE_END = re.compile(rb"\r\n|\n|\r")
_LONGEST = 8 << 20


@dataclass(frozen=True, slots=True)
class Event:
    """`type` is `progress`, `confirmation` or `finish`; a server may send others."""

    type: str
    data: dict[str, Any] = field(default_factory=dict)
    id: str | None = None


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    partial, after_cr = b"", False
    for chunk in filter(None, chunks):
        *whole, partial = _LINE_END.split(
            partial + (chunk.removeprefix(b"\n") if after_cr else chunk)
        )
        partial, after_cr = partial[:_LONGEST], chunk.endswith(b"\r")
        yield from whole


def read_events(chunks: Iterable[bytes]) -> Iterator[Event]:
    """A frame that is empty, is not JSON, or was cut off is passed over."""
    fields: dict[str, list[str]] = {}
    for line in _lines(chunks):
        if line:
            name, _, text = line.decode(errors="replace").removeprefix("\ufeff").partition(":")
            fields.setdefault(name, []).append(text.removeprefix(" "))
            continue
        if event := _event(fields):
            yield event
        fields = {}


def _event(fields: dict[str, list[str]]) -> Event | None:
    name, number = fields.get("event", ["message"])[-1], next(iter(fields.get("id", [])), None)
    with suppress(ValueError, RecursionError):
        match json.loads("\n".join(fields.get("data", []))):
            case {"type": str(kind), "data": dict(data)}:
                return Event(kind, data, number)
            case dict(data) if name != "message":
                return Event(name, data, number)
    return None
