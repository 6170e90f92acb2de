"""A patch as files and highlighted rows. A large file is folded, and comes in parts."""

import html
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import find_lexer_class_for_filename
from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

_UNSEEN = re.compile(
    r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"
)
_USUAL = re.compile(r"index |\w+ file mode 100644|similarity |rename ")
_FOLDED_FROM = 400  # Rows of one file,
_MOST_UNFOLDED = 2000  # and of all.
_PART = 2000
_LONGEST_HIGHLIGHTED = 500


class Row(NamedTuple):
    sign: str  # One of "+- @\\".
    old: int | None
    new: int | None
    text: str


class File(NamedTuple):
    path: str
    change: str
    was: str
    rows: list[Row]


def _plain(text: str) -> str:
    """A line with what cannot be seen spelt out, or the reader would approve other code."""
    line = text.removesuffix("\n").removesuffix("\r")
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", line)


def _file(patched: PatchedFile) -> File:
    header = [line for line in list(patched.patch_info or [])[1:] if not _USUAL.match(line)]
    rows = [Row("@", None, None, _plain(line)) for line in header]  # Such as a link's mode.
    for hunk in patched:
        old, new = (
            f"{hunk.source_start},{hunk.source_length}",
            f"{hunk.target_start},{hunk.target_length}",
        )
        rows.append(Row("@", None, None, _plain(f"@@ -{old} +{new} @@ {hunk.section_header}")))
        rows += [
            Row(line.line_type, line.source_line_no, line.target_line_no, _plain(line.value))
            for line in hunk
            if line.line_type
        ]
    kinds = {
        "binary": patched.is_binary_file,
        "added": patched.is_added_file,
        "removed": patched.is_removed_file,
        "renamed": patched.is_rename,
    }
    change = next((kind for kind, applies in kinds.items() if applies), "changed")
    was = patched.source_file.removeprefix("a/") if patched.is_rename else ""
    return File(_plain(patched.path), change, _plain(was), rows)


@lru_cache(4)
def _files(patch: bytes) -> list[File]:
    lines = [f"{line}\n" for line in patch.decode(errors="replace").split("\n")[:-1]]
    try:
        found = [_file(patched) for patched in PatchSet(lines)]
    except UnidiffParseError:
        found = []
    if lines and not found:  # It is shown as it is, and nothing is lost.
        return [File("diff", "changed", "", [Row(" ", None, None, _plain(x)) for x in lines])]
    return found


def _highlighted(path: str, rows: list[Row]) -> list[tuple[str, int | None, int | None, str]]:
    lexer = find_lexer_class_for_filename(path.rpartition("/")[2])
    marked: list[str] = []
    for is_code, group in groupby(rows, lambda row: row.sign in "+- "):
        texts = [row.text for row in group]
        lines = []
        if is_code and lexer and max(map(len, texts)) <= _LONGEST_HIGHLIGHTED:
            source = "".join(f"{text}\n" for text in texts)
            lines = highlight(source, lexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")
        marked += lines[:-1] if len(lines) == len(texts) + 1 else map(html.escape, texts)
    return [(row.sign, row.old, row.new, text) for row, text in zip(rows, marked, strict=True)]


def listing(patch: bytes, is_test: Callable[[str], bool]) -> list[dict[str, Any]]:
    """Every file. Those that are folded have no rows yet."""
    found, room = [], _MOST_UNFOLDED
    for file in _files(patch):
        is_shown = len(file.rows) <= min(room, _FOLDED_FROM)
        if is_shown:
            room -= len(file.rows)
        found.append(
            {
                "path": file.path,
                "change": file.change,
                "was": file.was,
                "is_test": is_test(file.path),
                "added": sum(row.sign == "+" for row in file.rows),
                "removed": sum(row.sign == "-" for row in file.rows),
                "size": len(file.rows),
                "rows": _highlighted(file.path, file.rows) if is_shown else [],
            }
        )
    return found


def part(patch: bytes, number: int, start: int) -> list[Any]:
    """More rows of the file with this place in the listing."""
    files = _files(patch)[number : number + 1]
    return [row for file in files for row in _highlighted(file.path, file.rows[start:][:_PART])]
