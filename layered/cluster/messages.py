"""What the strategist and a worker tell each other. A field is only ever added."""

import os
import zlib
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from layered.contracts.models import Result
from layered.contracts.stops import StopCode
from layered.contracts.wire import Answer, Event, Note, Question, Role
from layered.settings.schema import Duration, Settings
from layered.system.output import Cleaner
from layered.tactical.assignment import Assignment

VERSION = 3  # A strategist uses only the workers that have its own.
PART_BYTES = 256 << 10
Commit = Annotated[str, Meta(pattern="^([0-9a-f]{40}|[0-9a-f]{64})?$")]


class Card(Struct):
    """How a worker introduces itself."""

    name: str
    repository: str  # Its first commit.
    agents: list[str]
    slots: int
    version: int

    @property
    def queue(self) -> str:
        return f"layered-worker/{self.repository[:12]}/{self.name}"


class ClusterMessage(Struct, tag_field="type", tag=str.lower, kw_only=True):
    pass


# Down, from the strategist


class Order(ClusterMessage, kw_only=True):
    assignment: Assignment
    settings: Settings  # With no agent's command, environment or address.
    templates: dict[str, str]
    project: str  # Relative to the top of the repository,
    workspace: str | None  # as this is, if it lies there.
    refs: dict[str, Commit]  # To fetch.
    base: Commit
    start: Commit  # The base, or the work so far.
    landing_failure: str = msgspec.field(name="rebuff")
    branch: str  # The ref to push the work to.
    discussions: dict[str, str]
    needs_sandbox: bool = False  # Nobody has approved its commands.
    needs_closed_network: bool = False


class News(ClusterMessage, kw_only=True):
    """The strategist's updates for a running dispatch.

    `closed` and `refusals` are keyed by the worker's numbers. An empty refusal is a grant.
    """

    stop: StopCode | None = None
    resting: dict[str, float] = {}
    closed: dict[int, Answer | None] = {}
    refusals: dict[int, str] = {}
    notes: list[Note] = []


# Up, from the worker


class Offer(ClusterMessage):
    number: int
    question: Question


class Withdrawal(ClusterMessage):
    number: int


class Reservation(ClusterMessage):
    number: int
    agent: str
    role: Role


class Outcome(ClusterMessage, kw_only=True):
    """The last message. `progress` fits the work in `commit`, so one is never kept alone."""

    result: Result | None = None
    stopped: str = ""  # Why there is no result, in words
    stop_code: StopCode = "worker_stopped"  # and as a code.
    is_leaving: bool = False  # The worker takes no more.
    commit: Commit = ""
    progress: dict[str, str] = {}  # memo.json and trail.json.
    discussions: dict[str, str] = {}


Down = Order | News
Up = Event | Offer | Withdrawal | Reservation | Outcome


class Part(Struct, array_like=True):
    letter: bytes
    index: int
    total: int
    data: bytes


def redacted(value: Any, clean: Cleaner) -> Any:
    """Messages as plain data, with no secret in any text."""
    if isinstance(value, Struct):
        value = msgspec.to_builtins(value, enc_hook=float)
    if isinstance(value, dict):
        return {key: redacted(inner, clean) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [redacted(inner, clean) for inner in value]
    return clean.redacted(value) if isinstance(value, str) else value


def pack(messages: Sequence[Down | Up]) -> list[bytes]:
    """Encode messages as one letter, in parts that are far below Temporal's payload limit."""
    data = zlib.compress(msgspec.json.encode(messages, enc_hook=float))
    name = os.urandom(8)
    pieces = [data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES)]
    return [msgspec.msgpack.encode(Part(name, n, len(pieces), p)) for n, p in enumerate(pieces)]


class Sorter:
    """Puts letters together again. A part that comes twice counts once."""

    def __init__(self) -> None:
        self._open: dict[bytes, dict[int, bytes]] = {}
        self._whole: set[bytes] = set()

    def add(self, raw: bytes) -> list[Down | Up] | None:
        part = msgspec.msgpack.decode(raw, type=Part)
        if part.letter in self._whole:
            return None
        pieces = self._open.setdefault(part.letter, {})
        pieces[part.index] = part.data
        if len(pieces) < part.total:
            return None
        self._whole.add(part.letter)
        del self._open[part.letter]
        data = zlib.decompress(b"".join(pieces[index] for index in range(part.total)))
        return _decoder.decode(data)


_decoder = msgspec.json.Decoder(list[Down | Up], dec_hook=lambda _, value: Duration(value))
