"""journal.jsonl, and the ledger that follows it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from layered import __version__
from layered.errors import LayeredError, StoreError
from layered.messages import _
from layered.settings.schema import FORMAT
from layered.state.archive import Archive
from layered.state.entries import Entry, Goal, Lane
from layered.state.ledger import Ledger
from layered.state.lines import AnyLine, Line, Opened
from layered.state.marks import Grounds
from layered.store import upgrade
from layered.system.disk import Disk

NAME = "journal.jsonl"
_INDEX = "index"
_INDEX_EVERY = 200  # Lines: replaying fewer is quicker than writing the index.
_SHAPE = repr(
    [
        __version__,
        *(kind.__struct_fields__ for kind in (Ledger, Archive, Entry, Grounds, Lane, Goal)),
    ]
)

decode_line: Callable[[bytes], Line] = msgspec.json.Decoder(AnyLine).decode


class _Index(msgspec.Struct):
    shape: str
    offset: int
    last: bytes
    ledger: Ledger


class Journal:
    def __init__(self, disk: Disk, cache: Disk) -> None:
        self._disk = disk
        self._cache = cache
        self._start_at(_Index(_SHAPE, 0, b"", Ledger()))
        self.listeners: list[Callable[[Line], None]] = []

    def _start_at(self, index: _Index) -> None:
        self.ledger = index.ledger
        self.offset = index.offset
        self._last = index.last  # The line before the offset, to notice a replaced journal.
        self._indexed_seq = index.ledger.seq

    def catch_up(self) -> None:
        """Apply the whole lines that are new. A torn last line is not yet, or never, a line."""
        if not self.offset:
            self._load_index()
        while True:
            start = self.offset - len(self._last)
            data = self._disk.tail(NAME, start, limit=(1 << 23) + len(self._last))
            if not data.startswith(self._last):
                self._start_again()
                continue
            *whole, __ = data[len(self._last) :].split(b"\n")
            for raw in whole:
                if raw.strip():
                    self._apply(self._decode(raw))
                self._last = raw + b"\n"
                self.offset += len(self._last)
            if not whole or len(data) < 1 << 23:
                return

    def _start_again(self) -> None:
        if not os.path.exists(self._disk.root / NAME):
            raise StoreError(
                _("the workspace, or its journal, was deleted while it was in use"),
                fix=_("run `layered restore`, then start again"),
                where=str(self._disk.root / NAME),
            )
        self._start_at(_Index(_SHAPE, 0, b"", Ledger()))

    def _decode(self, raw: bytes) -> Line:
        try:
            line = decode_line(raw)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            number = self._disk.tail(NAME, 0, limit=self.offset).count(b"\n") + 1
            raise LayeredError(
                _("this line of the journal cannot be read: {error}", error=error),
                fix=_("restore or delete the line; if a newer layered wrote it, upgrade"),
                where=f"{self._disk.root / NAME}:{number}",
            ) from error
        if isinstance(line, Opened) and line.format > FORMAT:
            problem = _(
                "this workspace has format {found}, and this version of layered reads "
                "format {format}",
                found=line.format,
                format=FORMAT,
            )
            where = f"{self._disk.root / NAME}:{line.seq or 1}"
            raise LayeredError(problem, fix=_("upgrade layered"), where=where)
        return line

    def _apply(self, line: Line) -> None:
        for current in upgrade.lines(line, self.ledger):
            self.ledger.apply(current)
        for listener in self.listeners:
            listener(line)

    def append(self, new: list[Line], *, durable: bool) -> list[tuple[Line, bytes]]:
        """Number, write and apply new lines. The caller holds the lock, and has caught up."""
        if self.ledger.format < FORMAT:  # From this line on, an older release stops with advice.
            new = [Opened(FORMAT), *new]
        now = datetime.fromtimestamp(time.time(), UTC)
        for seq, line in enumerate(new, self.ledger.seq + 1):
            line.seq = seq
            line.ts = now
        written = [(line, msgspec.json.encode(line) + b"\n") for line in new]
        self._disk.append(
            NAME, b"".join(raw for __, raw in written), durable=durable, at=self.offset
        )
        for line, raw in written:
            self._last = raw
            self.offset += len(raw)
            self._apply(line)
        return written

    def _load_index(self) -> None:
        data = self._cache.data(_INDEX, limit=1 << 30)
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            index = msgspec.msgpack.decode(data or b"", type=_Index)
            size = len(index.last)
            last = self._disk.tail(NAME, index.offset - size, size)
            if index.shape == _SHAPE and last == index.last:
                self._start_at(index)

    def save_index(self) -> None:
        """Cache the ledger once enough lines are new. Without the cache, all lines are replayed."""
        if self.ledger.seq - self._indexed_seq >= _INDEX_EVERY:
            index = _Index(_SHAPE, self.offset, self._last, self.ledger)
            with suppress(StoreError):
                self._cache.write(_INDEX, msgspec.msgpack.encode(index))
            self._indexed_seq = self.ledger.seq
