"""Makes a program's output safe to keep: bounded, without terminal escapes and without secrets."""

import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from layered.contracts.markdown.text import printable
from layered.messages import _

REDACTED = "[redacted]"
_MARGIN = 512  # Longer than a secret that a cut could split.


@dataclass(frozen=True, eq=False, repr=False)  # No secret may show in a traceback.
class Cleaner:
    """Removes terminal escapes and secrets from text.

    Call it on joined text, before cutting: a secret may be split across chunks.
    """

    values: Collection[str]
    shapes: Callable[[], re.Pattern[str]]
    is_secret: Callable[[str], bool]

    def __call__(self, text: str) -> str:
        return self.redacted(printable(text.encode(errors="replace").decode()))

    def secrets_in(self, text: str) -> list[str]:
        found = [match[0] for match in self.shapes().finditer(text)] if text else []
        found += [value for value in self.values if value in text]
        return sorted(filter(self.is_secret, set(found)), key=len, reverse=True)

    def redacted(self, text: str) -> str:
        """The text with a mark for each secret. Every line stays where it was."""
        for secret in self.secrets_in(text):
            text = text.replace(secret, re.sub(r"\S[^\r\n]*", REDACTED, secret))
        return text

    def file(self, data: bytes) -> bytes:
        if b"\0" in data[:8000]:
            return data
        return self.redacted(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


class Capture:
    """Keeps the start and the end of a stream of any length."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._head, self._tail = bytearray(), bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = max(self._limit // 4 - len(self._head), 0)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[: -(self._limit - self._limit // 4)]

    @property
    def is_cut(self) -> bool:
        return self.size > self._limit

    def data(self) -> bytes:
        return (b"\n" if self.is_cut else b"").join([self._head, self._tail])

    def text(self, clean: Cleaner) -> str:
        if not self.is_cut:
            return clean(self.data().decode(errors="replace"))
        head, tail = (clean(part.decode(errors="replace")) for part in (self._head, self._tail))
        note = _("[… about {size} bytes left out …]", size=self.size - self._limit)
        return f"{head[:-_MARGIN]}\n{note}\n{tail[_MARGIN:]}"


class Lines:
    """Turns streamed text into whole, clean lines. After the first thousand, one a second."""

    _UNTHROTTLED_LINES = 1000
    _LONGEST = 2000
    _LAST_LINES = 30

    def __init__(
        self,
        clean: Cleaner,
        emit: Callable[[str], None],
        on_gap: Callable[[int], None] = lambda count: None,
    ) -> None:
        self._clean = clean
        self._emit = emit
        self._on_gap = on_gap
        self._dropped = 0
        self._partial = ""
        self._skipping = False  # Within a line whose start was dropped or shown already.
        self._in_key = False  # Within the lines of a private key, which are dropped.
        self._count = 0
        self._last_line_at = 0.0

    def _may_emit(self) -> bool:
        return self._count < self._UNTHROTTLED_LINES or time.monotonic() - self._last_line_at >= 1

    def add(self, text: str) -> None:
        while text:
            if not self._may_emit():
                self._dropped += text.count("\n")
                self._partial = ""
                self._skipping = not text.endswith("\n")
                self._in_key = True  # What is dropped unread may hold a key's first line.
                return
            line, ended, text = text.partition("\n")
            if not self._skipping:
                self._partial += line[: self._LONGEST + _MARGIN]
                if ended or len(self._partial) >= self._LONGEST + _MARGIN:
                    self.flush()
                    self._skipping = True
            if ended:
                self._skipping = False

    def flush(self) -> None:
        raw = self._partial
        self._partial = ""
        self._skipping = False
        if self._in_key and re.fullmatch(r"[A-Za-z0-9+/=]+\s*", raw):
            return
        self._in_key = raw.rstrip().endswith("PRIVATE KEY-----") and "BEGIN" in raw
        line = self._clean(raw)
        if len(raw) >= self._LONGEST + _MARGIN:
            line = line[:-_MARGIN][: self._LONGEST] + "…"
        self._count += 1
        self._last_line_at = time.monotonic()
        if line.strip():
            self.tell_gap()
            self._emit(line.rstrip())

    def tell_gap(self, ending: str = "") -> None:
        """Say how many lines were left out since the last that was shown.

        `ending` is the clean end of the text. Its last lines are shown after all.
        """
        if not self._dropped:
            return
        last = (
            ending.rstrip().split("\n")[-min(self._dropped, self._LAST_LINES) :] if ending else []
        )
        if self._dropped > len(last):
            self._on_gap(self._dropped - len(last))
        self._dropped = 0
        for line in filter(str.strip, last):
            self._emit(line[: self._LONGEST].rstrip())
