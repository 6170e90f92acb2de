"""What stands on a line: a value, a `name: value` field, a list item or a table row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise

from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.text import LITERAL, mask_spans, without_comments

_MARKER = re.compile(
    r"(\s*)(?:[-*+－](?:\s+|$|(?=\[.?\])|(?=[\u4e00-\u9fff]))|[•·●▪]\s*"
    r"|\d{1,9}(?:[.)](?:\s+|$|(?=[\u4e00-\u9fff]))|[、）．]\s*)|[（(]\d{1,3}[)）]\s*)"
)
_BOX = re.compile(r"(?:[\[［【]\s?([xX×✓✔√ｘ]?)\s?[\]］】](?!\()|☐|(☑|☒))\s*")
_QUOTE = re.compile(r"(?:\s*[>＞])+")
_FIELD = re.compile(
    r"(?:(\*\*|__)([^*:：]{1,200}?)(?:\1\s*[:：]|\s?[:：]\s?\1)|([^*:：|`]{1,60})[:：](?!//))"
)
_NEXT_FIELD = re.compile(
    r"(?P<gap>\s{0,9}[|｜·,，;；。/]\s{0,9}|\s{1,9})"
    r"(?=(?P<bold>\*\*)?(?P<name>[^\W\d][^*:：|｜,，;；。()（）]{0,30}?)(?:\*\*)?\s?[:：])"
)
_NOTE = re.compile(r"\s?[(（][^()（）]{0,200}[)）]")
_ALL_BOLD = re.compile(r"\*\*([^*]+)\*\*")
_PIPE = re.compile(r"(?<!\\)\|")
_DIVIDER = re.compile(r"[\s|｜:：—–－-]+")


def value(raw: str) -> str:
    """Read a one-line value: drop its comments, or take it as it is after the LITERAL mark."""
    raw = raw.strip()
    if raw.startswith(LITERAL):
        return raw[len(LITERAL) :]
    return without_comments(raw).strip()


def is_struck(raw: str) -> bool:
    return raw.lstrip("* ").startswith("~~") and raw.count("~~") > 1


def starts_like_structure(text: str) -> bool:
    return bool(_MARKER.match(text) or _BOX.match(text)) or is_struck(text)


@dataclass(slots=True)
class Field:
    line: int
    name: str
    raw: str
    bold: bool = False
    listed: bool = False
    quoted: bool = False
    data: object = None  # A list or a mapping from the front matter.


def read_field(line: Line) -> Field | None:
    """Read a `name: value` line, or return None if the line is not one.

    The field may be in a list, in a quote or alone, with bold on either side of the colon.
    """
    quote = _QUOTE.match(line.text)
    text = line.text[quote.end() if quote else 0 :]
    marker = _MARKER.match(text)
    text = text[marker.end() if marker else 0 :].strip()
    if (whole := _ALL_BOLD.fullmatch(text)) and _FIELD.match(whole[1]):
        text = whole[1]
    elif text[:1] == text[-1:] == "*" and "*" not in text[1:-1]:
        text = text[1:-1]
    if not (match := _FIELD.match(text)):
        return None
    name = (match[2] or match[3]).strip()
    raw = text[match.end() :].strip()
    bold = bool(match[1] or whole)
    return Field(line.number, name, raw, bold=bold, listed=bool(marker), quoted=bool(quote))


def fields_on(line: Line, is_known: Callable[[str], object]) -> list[Field]:
    """The fields that share a line.

    A further field begins at a bold name after a separator, or at any name that `is_known`.
    """
    first = read_field(line)
    if not first or LITERAL in line.text or len(line.text) > 2000:
        return [first] if first else []
    found: list[Field | None] = []
    start = 0
    for match in _NEXT_FIELD.finditer(mask_spans(line.text)):
        is_marked = match["bold"] and match["gap"].strip() in ("|", "｜", "·")
        before = read_field(Line(line.number, line.text[start : match.start()]))
        is_next = is_marked or (is_known(match["name"]) and is_known(first.name))
        if before and before.raw and is_next:
            found.append(before)
            start = match.end()
    return list(filter(None, [*found, read_field(Line(line.number, line.text[start:]))]))


def without_note(text: str) -> str:
    """A value without the note in brackets after it."""
    return _NOTE.sub("", text).strip() or text


@dataclass(slots=True)
class Item:
    """A list item with its wrapped lines joined, or a line of prose where a list was expected."""

    lines: list[Line]
    parts: list[str] = field(default_factory=list)
    indent: int = 0
    listed: bool = True
    checked: bool | None = None

    @property
    def raw(self) -> str:
        return " ".join(self.parts).strip()

    @property
    def number(self) -> int:
        return self.lines[0].number


def read_items(lines: list[Line]) -> list[Item]:
    """The items among `lines`, nested ones included. Code, comments and headings hold none."""
    items: list[Item] = []
    for line in lines:
        if line.kind != "text":
            continue
        last = items[-1] if items and items[-1].lines[-1].number == line.number - 1 else None
        marker = _MARKER.match(line.text)
        text = line.text[marker.end() if marker else 0 :].strip()
        box = _BOX.match(text)
        if not marker and not box and last and last.listed and line.text[0].isspace():
            last.lines.append(line)
            last.parts.append(text)
            continue
        indent = len(marker[1].replace("\u3000", "  ").expandtabs(4)) if marker else 0
        checked = bool(box[1] or box[2]) if box else None
        if box:
            text = text[box.end() :]
        items.append(Item([line], [text], indent, listed=bool(marker or box), checked=checked))
    return items


@dataclass(slots=True)
class Table:
    header: list[str]
    rows: list[tuple[Line, list[str]]]
    lines: list[Line]


def read_tables(lines: list[Line]) -> list[Table]:
    tables: list[Table] = []
    table: Table | None = None
    for line, below in pairwise([*lines, Line(0, "")]):
        if not _is_row(line):
            table = None
        elif table:
            table.lines.append(line)
            if not _is_divider(line):
                table.rows.append((line, _cells(line.text, len(table.header))))
        elif _is_row(below) and (_is_divider(below) or line.text.lstrip()[0] in "|｜"):
            table = Table(_cells(line.text, None), [], [line])
            tables.append(table)
    return tables


def _is_row(line: Line) -> bool:
    has_pipe = "|" in line.text or "｜" in line.text
    return line.kind == "text" and has_pipe and (_is_divider(line) or not _MARKER.match(line.text))


def is_only_divider(text: str) -> bool:
    return bool(_DIVIDER.fullmatch(text))


def _is_divider(line: Line) -> bool:
    return is_only_divider(line.text) and bool(line.text.strip("|｜ \t"))


def _cells(text: str, width: int | None) -> list[str]:
    """Split a table row into its cells, at most `width` of them.

    Markdown's own rule would cut at a pipe inside code and drop the cells left over.
    """
    if "|" not in text:
        text = text.replace("｜", "|")
    text = text.strip().removeprefix("|")
    if text.endswith("|") and not text.endswith("\\|"):
        text = text[:-1]
    cuts = [match.start() for match in _PIPE.finditer(text)]
    if width is None or len(cuts) >= width:
        cuts = [match.start() for match in _PIPE.finditer(mask_spans(text))]
    if width:
        cuts = cuts[: width - 1]
    edges = [-1, *cuts, len(text)]
    return [text[left + 1 : right].strip().replace("\\|", "|") for left, right in pairwise(edges)]
