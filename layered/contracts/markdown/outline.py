"""Cuts a document into front matter, title, head and sections, keeping every line's number."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from layered.contracts import vocabulary
from layered.contracts.markdown import frontmatter
from layered.contracts.markdown.blocks import Line, classify
from layered.contracts.markdown.frontmatter import FrontMatter
from layered.contracts.markdown.inline import read_field, value
from layered.contracts.markdown.text import LITERAL, VERBATIM, block, split_lines
from layered.contracts.models import Diagnostic, Kind

_TITLE = re.compile(r"([^:：]{1,40}?)(?:\s?[:：]|\s[-—–]\s|$)")
_COUNTED = re.compile(r" ?#?[\d一二三四五六七八九十]{1,4}$")  # Task 2
_BOLD_LINE = re.compile(r"(?:\*\*|__|【)[^*_]{1,60}(?:\*\*|__|】)[:：]?")
_WRAPPER = re.compile(r"\s*(`{3,}|~{3,})\s*(?:markdown|md|text)?\s*", re.IGNORECASE)
_LABEL_LEVEL = 7


@dataclass(slots=True)
class Section:
    key: str | None
    heading: Line
    lines: list[Line] = field(default_factory=list)

    @property
    def name(self) -> str:
        return heading_text(self.heading.name)


@dataclass(slots=True)
class Page:
    """A document's lines, before it is known to be a task, a result or a state."""

    front: FrontMatter
    lines: list[Line]
    diagnostics: list[Diagnostic]
    start: int = 0  # The index of its first line in the file: 1 or more inside a wrapping fence.


@dataclass(slots=True)
class Outline:
    page: Page
    title_line: Line | None = None
    title: str = ""
    head: list[Line] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)

    def lines_of(self, key: str) -> list[Line]:
        return [line for section in self.sections if section.key == key for line in section.lines]


def scan(text: str) -> Page:
    texts = [line.rstrip("\r\n") for line in split_lines(text.removeprefix("\ufeff"))]
    start, end = _unwrapped(texts)
    texts = [""] * start + texts[start:end]
    diagnostics: list[Diagnostic] = []
    front = frontmatter.read(texts, diagnostics)
    first = max(start, front.end)
    return Page(front, classify(texts[first:], first + 1, diagnostics), diagnostics, start)


def _unwrapped(texts: list[str]) -> tuple[int, int]:
    """Return the start and end index of the document among the lines of `texts`.

    A chat window may have put one fence around the whole document; that fence is left out.
    """
    filled = [index for index, text in enumerate(texts) if text.strip()]
    if len(filled) > 2 and (opener := _WRAPPER.fullmatch(texts[filled[0]])):
        inner_fences = [at for at in filled[1:-1] if texts[at].strip().startswith(opener[1])]
        opening = texts[filled[1]].lstrip()
        closed = texts[filled[-1]].strip() == opener[1] and len(inner_fences) % 2 == 0
        if inner_fences[1:] and texts[inner_fences[0]].strip() == opener[1]:
            between = texts[inner_fences[1]].strip()  # The first of two documents ends there.
            closed = closed and between.lower() not in (f"{opener[1]}markdown", f"{opener[1]}md")
        if closed and opening.startswith(("#", "---", "<!--")):
            return filled[0] + 1, filled[-1]
    return 0, len(texts)


def fences(page: Page) -> list[tuple[int, str]]:
    """The content of each code fence, with the number of its first line."""
    texts = [line.text for line in page.lines]
    return [
        (opener.number + 1, "\n".join(texts[at + 1 : at + opener.opens - 1]))
        for at, opener in enumerate(page.lines)
        if opener.opens
    ]


def heading_text(raw: str) -> str:
    if raw.startswith(LITERAL):
        return value(raw)
    bare = raw.rstrip("#")
    return value(bare if bare[-1:] == " " else raw)


def split_title(name: str) -> tuple[str | None, str]:
    """Split a heading such as `Task: x` into the document's kind and the raw text of its title."""
    match = _TITLE.match(name)
    if match and (kind := vocabulary.lookup("titles", _COUNTED.sub("", match[1]))):
        rest = name[match.end() :].strip()
        if name.startswith("**") and match[1].count("**") == 1:
            rest = rest.replace("**", "", 1).strip()
        return kind, rest
    return None, name


def outline(page: Page, kind: Kind) -> Outline:
    words = f"sections.{kind}"
    lines = _with_underlined_headings(page.lines, words)
    keys: dict[int, str] = {}
    highest_level: dict[str, int] = {}
    for line in lines:
        if line.kind == "heading" and (key := vocabulary.lookup(words, line.name)):
            keys[line.number] = key
            highest_level[key] = min(line.level, highest_level.get(key, line.level))
    found = Outline(page, _title_line(lines, kind, keys))
    if found.title_line:
        found.title = split_title(found.title_line.name)[1]
    section: Section | None = None
    for line in lines:
        if line is found.title_line:
            section = None
            continue
        key = keys.get(line.number)
        # A known name at a deeper level is a section too, unless a higher one has the name.
        is_named = key and (line.level == highest_level[key] or key == "criteria")
        if line.kind == "heading" and (
            section is None
            or section.key == "metadata"
            or line.level <= section.heading.level
            or (is_named and key != section.key)
        ):
            section = Section(key, line)
        elif labelled := _labelled(line, words, section, highest_level):
            section = labelled
        else:
            (section.lines if section else found.head).append(line)
            continue
        found.sections.append(section)
    return found


def _with_underlined_headings(lines: list[Line], words: str) -> list[Line]:
    """Return `lines` with underlined text turned into headings.

    Text over `---` is a heading only if it is a known one: people use the rule to separate.
    """
    lines = list(lines)
    for index, (line, below) in enumerate(pairwise(lines)):
        if line.kind == "text" and below.kind == "rule" and line.text[0].isalnum():
            level = 1 if "=" in below.text else 2
            if level == 1 or vocabulary.lookup(words, line.text) or split_title(line.text)[0]:
                lines[index] = Line(line.number, line.text, "heading", level, line.text.strip())
                lines[index + 1] = Line(below.number, "", "blank")
    return lines


def _title_line(lines: list[Line], kind: Kind, keys: dict[int, str]) -> Line | None:
    """Find the heading that is the document's title. `keys` has the known sections by line."""
    headings = [line for line in lines if line.kind == "heading"]
    for line in headings:
        if line.number in keys:
            break
        if split_title(line.name)[0] == kind:
            return line
    if headings and headings[0].number not in keys:
        first = headings[0]
        opens_document = all(line.kind != "text" for line in lines if line.number < first.number)
        is_highest = all(second.level > first.level for second in headings[1:2])
        if first.level == 1 or (opens_document and is_highest):
            return first
    return None


def _labelled(
    line: Line, words: str, within: Section | None, headed: dict[str, int]
) -> Section | None:
    """The section that `**Goal**` or `Goal: text` opens, in a document written without headings."""
    if line.kind != "text" or line.text[0].isspace():
        return None
    name, rest = line.text.strip(), ""
    if not _BOLD_LINE.fullmatch(name):
        found = read_field(line)
        if not found or found.listed or found.quoted:
            return None
        name, rest = found.name, found.raw
    key = vocabulary.lookup(words, name)
    under_heading = within and within.key != "metadata" and within.heading.level < _LABEL_LEVEL
    if not key or key in headed or (under_heading and key != "criteria"):
        return None
    heading = Line(line.number, line.text, "heading", _LABEL_LEVEL, name.strip("*_【】:： "))
    return Section(key, heading, [Line(line.number, rest)] if rest else [])


def text_of(lines: list[Line]) -> str:
    """The text of a section, without the rules and comments that frame it."""
    framing = ("blank", "rule", "comment")
    filled = [index for index, line in enumerate(lines) if line.kind not in framing]
    if not filled:
        return ""
    lines = lines[filled[0] : filled[-1] + 1]
    if lines[0].opens == len(lines) and lines[0].text.lstrip("`") == VERBATIM:
        lines = lines[1:-1]
    return block("\n".join(line.text for line in lines))
