"""What the readers of the three documents share: fields, lists, tables and diagnostics."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import (
    Field,
    Item,
    Table,
    fields_on,
    read_items,
    read_tables,
    value,
    without_note,
)
from layered.contracts.markdown.outline import Outline, heading_text, text_of
from layered.contracts.markdown.text import LITERAL
from layered.contracts.models import Diagnostic, Extra, ExtraSection, Kind, Language, Severity
from layered.contracts.phrases import phrase
from layered.contracts.units import is_safe_id
from layered.errors import closest
from layered.messages import _

_MOST_DIAGNOSTICS = 200


class Reading:
    """One pass over one document. Lines that nothing takes end up in `extra`, never lost."""

    def __init__(self, outline: Outline, kind: Kind) -> None:
        self.outline = outline
        self.kind = kind
        self.diagnostics = list(outline.page.diagnostics)
        self.language = self._language()
        self.fields: dict[str, list[Field]] = {}
        self.taken: set[int] = set()
        self._other_fields: dict[str, list[str]] = {}
        self._read_fields()

    def say(self, found: Diagnostic) -> None:
        has_room = len(self.diagnostics) < _MOST_DIAGNOSTICS
        if has_room or (found.severity == "error" and self.diagnostics[-1].severity != "error"):
            self.diagnostics.append(found)

    def error(self, line: int, problem: str, fix: str) -> None:
        self.say(Diagnostic(line, "error", problem, fix))

    def refuse(self, field: Field, problem: str, fix: str, choices: Iterable[str] = ()) -> None:
        """Report a field's value. An editor offers each of the `choices` in its place."""
        edits = tuple((field.raw, choice) for choice in choices)
        self.say(Diagnostic(field.line, "error", problem, fix, edits))

    @property
    def first_line(self) -> int:
        return self.outline.title_line.number if self.outline.title_line else 1

    def _language(self) -> Language:
        outline = self.outline
        names = [section.heading.name for section in outline.sections if section.key]
        if outline.title_line:
            names.append(outline.title_line.name.removesuffix(outline.title))
        sample = "".join(names) or "".join(line.text for line in outline.page.lines[:40])
        return vocabulary.language_of(sample)

    # Fields

    def _read_fields(self) -> None:
        front = self.outline.page.front
        for name, data in front.values.items():
            at = front.lines.get(name, front.start + 1)
            raw = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
            self._keep(Field(at, name, raw, bold=True, data=data), listed_as_metadata=True)
            if not vocabulary.lookup(f"fields.{self.kind}", name) and len(self.diagnostics) < 20:
                known = list(vocabulary.table(f"fields.{self.kind}"))
                if meant := closest(name[:40], known):
                    problem = _("{name!r} is not an option", name=name)
                    fix = _("write {meant!r}", meant=meant)
                    self.say(Diagnostic(at, "warning", problem, fix, ((name, meant),)))
        for lines, is_metadata in (self.outline.head, False), (self.lines_of("metadata"), True):
            for table in read_tables(lines):
                self._read_field_table(table, is_metadata)
            for line in lines:
                if line.kind == "text" and line.number not in self.taken:
                    self._read_field_line(line, is_metadata)

    def _read_field_line(self, line: Line, is_metadata: bool) -> None:
        def is_known(name: str) -> bool:
            return vocabulary.exact(f"fields.{self.kind}", name) not in (None, "title", "tests")

        found = fields_on(line, is_known)
        if found and all([self._keep(field, is_metadata) for field in found]):  # noqa: C419
            self.taken.add(line.number)

    def _read_field_table(self, table: Table, is_metadata: bool) -> None:
        words = f"fields.{self.kind}"
        known_in_header = sum(1 for name in table.header if vocabulary.lookup(words, name))
        if known_in_header > 1 and len(table.rows) == 1:
            line, cells = table.rows[0]
            pairs = [(line, name, cell) for name, cell in zip(table.header, cells, strict=False)]
        elif len(table.header) == 2:
            # A header that names a field is itself a row.
            header_rows = [(table.lines[0], table.header)] if known_in_header else []
            rows = header_rows + table.rows
            pairs = [(line, cells[0], "".join(cells[1:])) for line, cells in rows]
        else:
            return
        if is_metadata or any(vocabulary.lookup(words, name) for _line, name, _raw in pairs):
            for line, name, raw in pairs:
                field = Field(line.number, name.strip("*:： "), raw)
                section = vocabulary.lookup(f"sections.{self.kind}", field.name)
                if section == "criteria" or (section == "goal" and not self.lines_of("goal")):
                    self.fields.setdefault(section, []).append(field)
                else:
                    self._keep(field, listed_as_metadata=True)
            self.taken.update(line.number for line in table.lines)

    def _keep(self, field: Field, listed_as_metadata: bool) -> bool:
        key = vocabulary.lookup(f"fields.{self.kind}", field.name)
        if self.kind == "result" and not listed_as_metadata and key not in ("id", "status", "time"):
            return False  # In a reply, `Reason: …` is part of what the agent has to say.
        if key:
            self.fields.setdefault(key, []).append(field)
        elif listed_as_metadata or (field.bold and field.raw):
            self.keep_as_extra(field)
        else:
            return False
        return True

    def keep_as_extra(self, field: Field) -> None:
        self._other_fields.setdefault(value(field.name), []).append(value(field.raw))

    def field(self, key: str) -> Field | None:
        """Return the field under `key`. Two that differ are an error, and neither is picked."""
        found = [field for field in self.fields.get(key, []) if value(field.raw)]
        for other in found[1:]:
            if value(other.raw) != value(found[0].raw):
                fix = _("keep one of them")
                problem = _("{name!r} has two different values; see line {line}")
                self.refuse(other, problem.format(name=other.name, line=found[0].line), fix)
                return None
        return found[0] if found else None

    def text_field(self, key: str) -> str:
        field = self.field(key)
        return value(field.raw) if field else ""

    def number(self, key: str, *, least: int = 0) -> int | None:
        if not (field := self.field(key)):
            return None
        text = unicodedata.normalize("NFKC", without_note(value(field.raw)))
        if re.fullmatch(r"[0-9]{1,18}", text) and int(text) >= least:
            return int(text)
        fix = _("write a whole number, {least} or more", least=least)
        self.refuse(field, _("{name} is {text!r}", name=field.name, text=text), fix)
        return None

    def title(self) -> str:
        raw = self.outline.title
        if self.refuse_placeholder(self.first_line, raw):
            return ""
        stated = self.text_field("title")
        if stated and raw and stated != heading_text(raw):
            self.keep_as_extra(self.fields["title"][0])
        return heading_text(raw) or stated

    def task_id(self) -> str | None:
        if not (field := self.field("id")) or self.refuse_placeholder(field.line, field.raw):
            return None
        text = value(field.raw)
        if not field.raw.startswith(LITERAL):
            text, *aside = re.split(r"\s?[(（]", text, maxsplit=1)
            text = re.sub("[‐‑–—]", "-", unicodedata.normalize("NFKC", text)).strip("`* ")
            if not text or vocabulary.is_nothing(text):
                return None
            if aside:
                name = phrase("id_note", self.language)
                self.keep_as_extra(Field(field.line, name, aside[0].rstrip(")）")))
        if not is_safe_id(text):
            fix = _(
                "use up to 60 letters, digits, dots and hyphens, or delete the line to get an ID"
            )
            self.refuse(field, _("the ID {text!r} cannot name a folder", text=text), fix)
        return text

    def refuse_placeholder(self, line: int, raw: str) -> bool:
        """Report `raw` if it is a template's placeholder, and return whether it is one.

        In a task that is an error. In a result or a state it is only a warning.
        """
        if not vocabulary.is_placeholder(raw := raw.strip()):
            return False
        severity: Severity = "error" if self.kind == "task" else "warning"
        message = _("{raw} is a placeholder from the template", raw=raw)
        self.say(Diagnostic(line, severity, message, _("fill it in, or delete it"), ((raw, ""),)))
        return True

    # Sections

    def lines_of(self, key: str) -> list[Line]:
        return self.outline.lines_of(key)

    def left(self, lines: list[Line]) -> list[Line]:
        return [line for line in lines if line.number not in self.taken]

    def take_text(self, lines: list[Line]) -> str:
        lines = self.left(lines)
        self.taken.update(line.number for line in lines)
        for line in lines:
            if line.kind == "text" and line.text.lstrip().startswith("<"):
                alone = sum(other.kind == "text" for other in lines[:50]) == 1
                if alone and self.refuse_placeholder(line.number, line.text):
                    return ""
                break
        return text_of(lines)

    def items(self, lines: list[Line]) -> Iterator[Item]:
        """The items that say something. The caller calls `take` for each that it uses."""
        items = read_items(self.left(lines))
        for item, following in zip(items, [*items[1:], None], strict=False):
            raw = item.raw
            leads_in = not item.listed and following and raw.rstrip("*").endswith((":", "："))
            empty = not value(raw) or vocabulary.is_nothing(raw)
            if empty or self.refuse_placeholder(item.number, raw):
                self.take(item)
            elif not leads_in:
                yield item

    def take(self, item: Item) -> str:
        self.taken.update(line.number for line in item.lines)
        return value(item.raw)

    def strings(self, key: str) -> list[str]:
        lines = self.lines_of(key)
        tabled = {line.number for table in read_tables(lines) for line in table.lines}
        return [self.take(i) for i in self.items([x for x in lines if x.number not in tabled])]

    def rows(self, key: str, as_typed: str = "") -> Iterator[dict[str, str]]:
        """The rows of a section's tables by column key. Other columns join the last one.

        Each cell is read as a value, except in the column `as_typed`.
        """
        names = list(vocabulary.table(f"columns.{key}"))
        for table in read_tables(self.lines_of(key)):
            keys = [vocabulary.lookup(f"columns.{key}", name) for name in table.header]
            if not any(keys):
                continue
            self.taken.update(line.number for line in table.lines)
            for __, cells in table.rows:
                if all(not cell or vocabulary.is_nothing(cell) for cell in cells):
                    continue
                row: dict[str, str] = {}
                others = []
                for column, name, cell in zip(keys, table.header, cells, strict=False):
                    if column and column not in row:
                        row[column] = cell
                    elif cell and name != "#":
                        others.append(f"{name}: {cell}")
                if key == "problems" and vocabulary.is_no_problem(row.get("problem", "")):
                    continue
                if others:
                    row[names[-1]] = "; ".join(filter(None, [row.get(names[-1]), *others]))
                yield {name: raw if name == as_typed else value(raw) for name, raw in row.items()}

    def extra(self) -> Extra:
        """Collect the text and the fields that no reader has taken. Call this last."""
        sections = []
        if text := text_of(self.left(self.outline.head)):
            sections.append(ExtraSection(phrase("preface", self.language), text))
        for section in self.outline.sections:
            text = text_of(self.left(section.lines))
            if not section.key:
                sections.append(ExtraSection(section.name, text))
            elif text:
                name = phrase("notes_on", self.language, name=section.name)
                sections.append(ExtraSection(name, text))
        return Extra({k: "; ".join(v) for k, v in self._other_fields.items()}, sections)
