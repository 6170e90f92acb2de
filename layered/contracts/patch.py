"""Changes one field of a document that a person wrote, and leaves every other byte alone."""

import re

from layered.contracts import escape, vocabulary
from layered.contracts.encoding import decode
from layered.contracts.markdown import frontmatter
from layered.contracts.markdown.outline import Section, outline, scan
from layered.contracts.markdown.text import split_lines
from layered.contracts.models import Criterion, Kind
from layered.contracts.readers.reading import Reading


class Patch:
    """The lines of a file, each with its own line end, and the reading that locates its parts."""

    def __init__(self, data: bytes, kind: Kind) -> None:
        self._source = decode(data)
        self.lines = split_lines(self._source.text)
        first = self.lines[0] if self.lines else ""
        self.newline = first[len(first.rstrip("\r\n")) :] or "\n"
        self.reading = Reading(outline(scan(self._source.text), kind), kind)

    def ended(self, texts: list[str]) -> list[str]:
        """Return `texts` with the file's line end added to each."""
        return [text + self.newline for text in texts]

    def insert(self, index: int, texts: list[str]) -> None:
        if index and not self.lines[index - 1].endswith(("\n", "\r")):
            self.lines[index - 1] += self.newline
        self.lines[index:index] = self.ended(texts)

    def substitute(self, number: int, old: str, new: str) -> None:
        """Replace the last `old` on a line, or add `new` at its end if `old` is not there."""
        line = self.lines[number - 1]
        body = line.rstrip("\r\n")
        before, found, after = body.rpartition(old) if old else ("", "", "")
        if not found:
            before, after = body.rstrip() + " ", ""
        self.lines[number - 1] = before + new + after + line[len(body) :]

    def fill(self, key: str, text: str) -> bool:
        """Give an existing field a new value, and return whether there was such a field.

        An empty table cell does not count: it has no text that could be replaced.
        """
        fields = self.reading.fields.get(key, [])
        fields = [f for f in fields if f.raw or not re.search("[|｜]", self.lines[f.line - 1])]
        for field in fields:
            self.substitute(field.line, field.raw, text)
        return bool(fields)

    @property
    def end(self) -> int:
        """The index after the document's last line, inside a fence that wraps it."""
        page = self.reading.outline.page
        return page.lines[-1].number if page.lines else len(self.lines)

    def encode(self, lines: list[str] | None = None) -> bytes:
        return self._source.encode("".join(self.lines if lines is None else lines))


def _section(patch: Patch, key: str) -> Section | None:
    return next((section for section in patch.reading.outline.sections if section.key == key), None)


def set_option(data: bytes, kind: Kind, key: str, value: object) -> bytes:
    patch = Patch(data, kind)
    page = patch.reading.outline.page
    entry = frontmatter.dump({key: value}).rstrip("\n")
    if patch.fill(key, entry.partition(": ")[2]):
        return patch.encode()
    if page.front.end:
        patch.insert(page.front.end - 1, [entry])
    else:
        patch.insert(page.start, ["---", entry, "---"])
    return patch.encode()


def set_id(data: bytes, task_id: str) -> bytes:
    patch = Patch(data, "task")
    label = vocabulary.label("fields.task", "id", patch.reading.language)
    metadata = _section(patch, "metadata")
    if not patch.fill("id", task_id):
        if not metadata or not metadata.heading.text.startswith("#"):
            return set_option(data, "task", "id", task_id)
        patch.insert(metadata.heading.number, [f"- **{label}**: {task_id}"])
    return patch.encode()


def set_title(data: bytes, title: str) -> bytes:
    patch = Patch(data, "task")
    found = patch.reading.outline
    if not found.title_line:
        return set_option(data, "task", "title", title)
    patch.substitute(found.title_line.number, found.title, escape.headline(title))
    return patch.encode()


def add_section(data: bytes, heading: str, text: str) -> bytes:
    patch = Patch(data, "task")
    patch.insert(patch.end, ["", f"## {heading}", *escape.prose(text).split("\n")])
    return patch.encode()


def add_criteria(data: bytes, criteria: list[Criterion]) -> bytes:
    patch = Patch(data, "task")
    items = [f"- [ ] {escape.item(criterion.text)}" for criterion in criteria]
    if section := _section(patch, "criteria"):
        filled = [line for line in section.lines if line.kind == "text"] or [section.heading]
        patch.insert(filled[-1].number, items)
    elif items:
        heading = vocabulary.label("sections.task", "criteria", patch.reading.language)
        patch.insert(patch.end, ["", f"## {heading}", *items])
    return patch.encode()
