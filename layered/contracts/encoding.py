"""Bytes to text and back, so that a patched file keeps the encoding that it was saved in."""

import codecs
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from layered.errors import InvalidError
from layered.messages import _

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

MAX_BYTES = 1024 * 1024

# In order of preference. With more than these to choose from, short Chinese text is misread.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "gb18030", "utf_16_le", "utf_16_be"]


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    encoding: str = "utf_8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        """Encode `text` the way this source was stored."""
        return self.mark + text.encode(self.encoding)


@lru_cache(4)  # One task's text is read several times between two agents.
def decode(data: bytes) -> Source:
    from charset_normalizer import from_bytes

    if len(data) > MAX_BYTES:
        raise InvalidError(
            _("the document is larger than the limit of 1 MiB"),
            fix=_("move long material to a file of its own and name that as an input"),
        )
    # No threshold: the library's measure of mess rejects emoji, box drawing and colour codes.
    matches = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    match = max(filter(_is_text, matches), key=_rank, default=None)
    if match is None:
        fix = _("save it as UTF-8")
        raise InvalidError(_("the file is not text in UTF-8, UTF-16 or GB18030"), fix=fix)
    text, encoding = str(match), match.encoding
    if encoding in ("utf_16", "utf_32"):  # A patch must keep the byte order too.
        encoding += "_le" if data.startswith(codecs.BOM_LE) else "_be"
    mark = data.removesuffix(text.encode(encoding)) if match.bom else b""
    return Source(text, encoding, mark)


def _ascii_count(match: "CharsetMatch") -> int:
    return len(str(match).encode("ascii", "ignore"))


def _is_text(match: "CharsetMatch") -> bool:
    """Almost any bytes decode as UTF-16, so without a byte order mark it must look like text."""
    if match.encoding in ("utf_16_le", "utf_16_be") and _ascii_count(match) * 10 < len(str(match)):
        return False
    return "\0" not in str(match)


def _rank(match: "CharsetMatch") -> tuple[bool, int, int]:
    """Markdown's own signs are ASCII, so the right reading keeps the most of them."""
    return match.bom, _ascii_count(match), -_ENCODINGS.index(match.encoding)
