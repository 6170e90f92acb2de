"""Bytes to text and back, so that a patched file keeps the encoding that it was saved in."""

import codecs
from dataclasses import dataclass

from layered.errors import InvalidError

MAX_BYTES = 1024 * 1024

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (b"\x84\x31\x95\x33", "gb18030"),
)


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        """`text` stored the way this source was."""
        return self.mark + text.encode(self.encoding)


def decode(data: bytes) -> Source:
    """Try byte order marks, strict UTF-8, then GB18030. Guessers misread short Chinese text."""
    if len(data) > MAX_BYTES:
        raise InvalidError(
            "the document is larger than the limit of 1 MiB",
            fix="move long material to a file of its own and name that as an input",
        )
    mark, encodings = b"", ["utf-8", "gb18030"]
    for candidate, encoding in _MARKS:
        if data.startswith(candidate):
            mark, encodings = candidate, [encoding]
            break
    else:
        even, odd = data[::2].count(0), data[1::2].count(0)
        if max(even, odd) > max(len(data) // 20, 4 * min(even, odd)):
            encodings = ["utf-16-be" if even > odd else "utf-16-le"]
    for encoding in encodings:
        try:
            text = data[len(mark) :].decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return Source(text, encoding, mark)
    raise InvalidError("the file is not text in UTF-8, UTF-16 or GB18030", fix="save it as UTF-8")
