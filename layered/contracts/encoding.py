"""Bytes to text and back, so that a patched file keeps the encoding that it was saved in."""

import codecs
from dataclasses import dataclass

from layered.errors import InvalidError
from layered.messages import _

MAX_BYTES = 1024 * 1024
# The library calls both `utf_16`, and a patch must keep the byte order too.
_BYTE_ORDERS = {codecs.BOM_UTF16_LE: "utf_16_le", codecs.BOM_UTF16_BE: "utf_16_be"}


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    encoding: str
    mark: bytes

    def encode(self, text: str) -> bytes:
        """Encode `text` the way this source was stored."""
        return self.mark + text.encode(self.encoding)


def decode(data: bytes, where: str = "") -> Source:
    from charset_normalizer import from_bytes

    if len(data) > MAX_BYTES:
        problem = _("the document is larger than the limit of 1 MiB")
        fix = _("move long material to a file of its own and name that as an input")
        raise InvalidError(problem, fix=fix, where=where)
    # With an empty sample, the library asks only whether the bytes are valid. Its measure of mess
    # would take UTF-8 with emoji, dashes or colour codes for Chinese.
    known = ["utf_8", "utf_16", "gb18030"]
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=known, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        problem = _("the file is not text in UTF-8, UTF-16 or GB18030")
        raise InvalidError(problem, fix=_("save it as UTF-8"), where=where)
    encoding = _BYTE_ORDERS.get(data[:2], match.encoding)
    return Source(text, encoding, data.removesuffix(text.encode(encoding)) if match.bom else b"")
