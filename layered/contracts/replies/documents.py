"""The titled documents in a reply's text or fences, each without the chat around it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from layered.contracts.encoding import decode
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.outline import Page, fences, outline, scan, split_title
from layered.contracts.models import Kind
from layered.contracts.readers.commands import loose_commands
from layered.contracts.readers.task import afterword_start
from layered.contracts.replies import chatter, rendered
from layered.contracts.replies.cleaning import cleaned
from layered.contracts.replies.coverage import lines_in
from layered.errors import InvalidError
from layered.messages import _

_FRONT_LINE = re.compile(r"[\w-]+\s?[:：]|\s+\S|- ")
_BOLD_LINE = re.compile(r"\W{0,3}\*\*([^*]{3,200})\*\*\s*")
_DEEPEST = 3  # Fences within fences.


@dataclass(frozen=True, slots=True)
class Found:
    kind: Kind
    line: int  # Of its first line in the reply.
    text: str
    is_fenced: bool

    @property
    def in_place(self) -> str:
        """The text below as many blank lines as make its lines' numbers those of the reply."""
        return "\n" * (self.line - 1) + self.text

    @property
    def title(self) -> str:
        return next((line.name for line, __ in titles(scan(self.text))), "")

    def until(self, line: int) -> "Found":
        """The document as far as the line before its own `line`."""
        return replace(self, text="\n".join(self.text.split("\n")[: line - 1]).rstrip() + "\n")

    def without_afterword(self) -> "Found":
        """A chat may go on below an unfenced task, which ends with its last criterion."""
        found = outline(scan(self.text), "task")
        known = [at for at, section in enumerate(found.sections) if section.key]
        if self.is_fenced or not known or found.sections[known[-1]].key != "criteria":
            return self
        end = afterword_start(found.sections[known[-1]].lines)
        has_checks = end and any(one.line >= end for one in loose_commands(found))
        return self.until(end) if end and not has_checks else self


class Reply:
    """`text` is the reply with its thoughts and labels blanked, and its Markdown restored."""

    def __init__(self, text: str) -> None:
        self.text = _with_headings(cleaned(text))
        self.was_rendered = rendered.is_rendered(self.text)
        if self.was_rendered:
            self.text = rendered.restored(self.text)

    @cached_property
    def page(self) -> Page:
        return scan(self.text)

    @cached_property
    def _found(self) -> list[Found]:
        return _documents(self.text, self.page, 0)

    def documents(self, kind: Kind) -> list[Found]:
        return [found for found in self._found if found.kind == kind]

    def rivals(self, kind: Kind) -> list[list[Found]]:
        """The documents, with those together that may be versions of each other.

        They have one title, or one is fenced below the other, or the reply offers a choice.
        """
        groups: dict[str, list[Found]] = {}
        documents = self.documents(kind)
        inside = {n for one in documents for n in lines_in(one.without_afterword().in_place)}
        around = (line.text for line in self.page.lines if line.number not in inside)
        are_options = any(map(chatter.offers_a_choice, around))
        for one in documents:
            inner = [
                (start, Found(kind, one.line + start + found.line - 2, found.text, True))
                for start, body in ([] if one.is_fenced else fences(scan(one.text)))
                for found in _documents(body, scan(body), _DEEPEST)
                if found.kind == kind
            ]
            versions = [one.until(inner[0][0] - 1) if inner else one, *(pair[1] for pair in inner)]
            name = re.sub(r"\s*[(（].*", "", one.title) or str(one.line)
            name = "" if are_options else name
            groups.setdefault(name, []).extend(versions)
        return list(groups.values())

    def require_whole(self, where: str) -> None:
        for found in self.page.diagnostics:  # Its edit adds the line that would close the fence.
            if any(closer.startswith(("`", "~")) for __, closer in found.edits):
                problem = _("the reply is cut off: this code fence is never closed")
                fix = _("have the chat go on or send it again, and copy all of it")
                raise InvalidError(problem, fix=fix, where=f"{where}:{found.line}")

    @property
    def without_closing(self) -> str:
        return _without_closing(self.text)


def _with_headings(text: str) -> str:
    """Make a heading of a title in bold, and unquote a task that is set as a quotation."""
    page = scan(text)
    if titles(page) or page.start:
        return text
    lines = text.split("\n")
    is_quoted = any(
        re.match(r"> ?# ", x.text) and split_title(x.text.lstrip("># "))[0] == "task"
        for x in page.lines
    )
    for line in page.lines:
        bold = _BOLD_LINE.fullmatch(line.text) if line.kind == "text" else None
        if is_quoted:
            lines[line.number - 1] = re.sub("^> ?", "", line.text) if line.text[:1] == ">" else ""
        elif bold and all(split_title(bold[1])) and not re.search(r"\d", bold[1][:8]):
            lines[line.number - 1] = f"# {bold[1]}"
    return "\n".join(lines)


def titles(page: Page) -> list[tuple[Line, Kind]]:
    """The lines that begin a document. Of each kind, those at the first one's level count."""
    found: list[tuple[Line, Kind]] = []
    levels: dict[str, int] = {}
    for line in page.lines:
        kind, rest = split_title(line.name) if line.kind == "heading" else (None, "")
        is_inside = bool(found) and line.level > found[-1][0].level
        is_title = kind and (rest or line.level == 1) and not is_inside
        if kind and is_title and levels.setdefault(kind, line.level) == line.level:
            found.append((line, cast(Kind, kind)))
    return found


def _documents(text: str, page: Page, depth: int) -> list[Found]:
    texts = text.split("\n")[: page.lines[-1].number if page.lines else 0]
    titled = titles(page)
    starts = [_with_front_matter(texts, line.number - 1) for line, __ in titled]
    found = [
        Found(kind, start + 1, _without_closing("\n".join(texts[start:end])), page.start > 0)
        for (__, kind), start, end in zip(titled, starts, [*starts[1:], len(texts)], strict=False)
    ]
    # A fence below a title is part of that document.
    above = [one for one in fences(page) if not starts or one[0] <= starts[0]]
    inside = [
        Found(inner.kind, start + inner.line - 1, inner.text, True)
        for start, body in (above if depth < _DEEPEST else [])
        for inner in _documents(body, scan(body), depth + 1)
    ]
    return [*inside, *found]


def _without_closing(text: str) -> str:
    lines = scan(text).lines
    if (start := chatter.closing_start(lines)) is not None:
        text = "\n".join(text.split("\n")[: lines[start].number - 1])
    return text.rstrip() + "\n"


def _with_front_matter(texts: list[str], title: int) -> int:
    """Return the index where a document begins: at its front matter, or else at its `title`."""
    close = title - 1
    while close > 0 and not texts[close].strip():
        close -= 1
    if close < 2 or texts[close].rstrip() != "---":
        return title
    start = close - 1
    while start > 0 and _FRONT_LINE.match(texts[start]):
        start -= 1
    has_keys = start < close - 1 and texts[start + 1][0] not in "- "
    return start if has_keys and texts[start].rstrip() == "---" else title


def saved_document(data: bytes, kind: Kind) -> tuple[bytes, bool]:
    """The document in a saved file, and whether it was copied from a rendered window.

    A file that holds no chat comes back byte for byte.
    """
    try:
        source = decode(data)
    except InvalidError:
        return data, False
    reply = Reply(source.text)
    found = reply.documents(kind)
    text = reply.text
    if len(found) == 1:
        page = reply.page
        above = [line for line in page.lines if line.number < found[0].line]
        if found[0].is_fenced and not titles(page):
            is_its_own = any(line.kind == "heading" for line in above)
            text = text if is_its_own else found[0].in_place
        elif chatter.is_preamble(above) and not page.front.end:
            text = found[0].in_place
        elif not page.start:
            text = reply.without_closing
    is_same = text.split() == source.text.removeprefix("\ufeff").split()
    return (data if is_same else source.encode(text.rstrip() + "\n")), reply.was_rendered
