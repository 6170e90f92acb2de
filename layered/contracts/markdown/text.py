"""Text as Markdown sees it: lines, code spans, fences and their normal forms."""

import re
from collections import defaultdict, deque
from typing import NamedTuple

from layered.messages import _

# A one-line value that would read as structure is written behind this invisible mark.
LITERAL = "&#8203;"
# The info string of a fence whose content is the section's whole text.
VERBATIM = "verbatim"

# Not str.splitlines(): that also splits at U+2028, which Markdown and editors do not.
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BREAKS = re.compile(r"\r\n|[\r\n\v\f\x1c-\x1e\x85\u2028\u2029]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TICKS = re.compile(r"`+")
_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)


class Span(NamedTuple):
    start: int
    end: int
    code: str


def split_lines(text: str) -> list[str]:
    """The lines of `text`, each with its own line end."""
    return _LINE.findall(text)


def block(text: str) -> str:
    """The normal form of a field of several lines."""
    return _UNSTORABLE.sub("\ufffd", text).replace("\r\n", "\n").replace("\r", "\n").strip()


def one_line(text: str) -> str:
    """The normal form of a one-line field. Inner spaces stay: a command may depend on them."""
    return _BREAKS.sub(" ", _UNSTORABLE.sub("\ufffd", text)).strip()


def printable(text: str) -> str:
    """Remove the escape sequences and control characters that a terminal would obey."""
    return _ESCAPES.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def shorten(text: str, limit: int) -> str:
    """The start of `text` on one line."""
    text = " ".join(text.split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """Cut the middle out of a long text, since the cause of a failure stands at either end."""
    if len(text) <= limit:
        return text
    head, tail = limit // 4, limit - limit // 4
    form = _("{text}\n[… {count} characters left out …]\n{end}")
    return form.format(text=text[:head], count=len(text) - limit, end=text[-tail:])


def spans(text: str) -> list[Span]:
    """The code spans of one line, by CommonMark's rule, in linear time."""
    runs = [match.span() for match in _TICKS.finditer(text)]
    by_length: dict[int, deque[tuple[int, int]]] = defaultdict(deque)
    for start, end in runs:
        by_length[end - start].append((start, end))
    found: list[Span] = []
    for start, end in runs:
        if found and start < found[-1].end:
            continue
        is_escaped = text[start - 1 : start] == "\\"  # The run's first backtick is then text.
        opener = start + 1 if is_escaped else start
        closers = by_length[end - opener]
        while closers and closers[0][0] < end:
            closers.popleft()
        if closers:
            closer_start, closer_end = closers[0]
            found.append(Span(opener, closer_end, text[end:closer_start].strip()))
    return found


def mask_spans(text: str) -> str:
    """`text` at the same length, with its code spans blanked."""
    masked = list(text)
    for start, end, __ in spans(text):
        masked[start:end] = "\0" * (end - start)
    return "".join(masked)


def without_comments(text: str) -> str:
    """Remove the HTML comments from one line, except those inside code spans."""
    if "<!--" not in text:
        return text
    masked = mask_spans(text)
    parts = []
    position = 0
    while (start := masked.find("<!--", position)) >= 0:
        end = masked.find("-->", start)
        if end < 0:
            break
        parts.append(text[position:start])
        position = end + 3
    return "".join(parts) + text[position:]


def _longest_run(text: str) -> int:
    return max(map(len, _TICKS.findall(text)), default=0)


def code(text: str) -> str:
    """`text` as one code span, whatever backticks it holds."""
    ticks = "`" * (_longest_run(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def fence(text: str, info: str = "") -> str:
    """`text` in a fence that nothing inside can close."""
    ticks = "`" * max(3, _longest_run(text) + 1)
    return f"{ticks}{info}\n{text}\n{ticks}"
