"""Template filters that keep text from becoming structure. Harmless text passes unchanged."""

import re
import unicodedata
from typing import Any

import msgspec

from layered.contracts import vocabulary
from layered.contracts.markdown import frontmatter
from layered.contracts.markdown.blocks import Line, classify
from layered.contracts.markdown.inline import (
    fields_on,
    is_only_divider,
    read_field,
    starts_like_structure,
    value,
)
from layered.contracts.markdown.outline import heading_text, split_title, text_of
from layered.contracts.markdown.text import LITERAL, VERBATIM, code, fence
from layered.contracts.models import Diagnostic, Input, Language, Queued
from layered.contracts.readers.result import status_field
from layered.contracts.readers.state import queue_prefix, read_id, split_id
from layered.contracts.readers.task import types_in
from layered.contracts.units import is_safe_id

_KINDS = ("task", "result", "state")


def _literal_if(misread: object, text: str) -> str:
    return LITERAL + text if misread and text else text


def _misread(text: str) -> bool:
    """Whether the reader would change `text`, or take it for a placeholder."""
    return value(text) != text or vocabulary.is_placeholder(text)


def _holds_a_field(text: str) -> bool:
    def is_known(name: str) -> bool:
        return any(vocabulary.exact(f"fields.{kind}", name) for kind in _KINDS)

    return len(fields_on(Line(0, f"ID: {text}"), is_known)) > 1


def line(text: str) -> str:
    """Escape the value of a field."""
    return _literal_if(_misread(text) or "**" in text or _holds_a_field(text), text)


def item(text: str) -> str:
    """Escape the text of a list item."""
    misread = _misread(text) or vocabulary.is_nothing(text) or starts_like_structure(text)
    return _literal_if(misread or not text.strip("-*_= "), text)


def cell(text: str) -> str:
    misread = _misread(text) or vocabulary.is_nothing(text) or is_only_divider(text)
    return _literal_if(misread, text).replace("|", "\\|")


def headline(text: str) -> str:
    return _literal_if(_misread(text) or heading_text(text) != text, text)


def _is_known(name: str) -> bool:
    return (
        any(vocabulary.lookup(f"sections.{kind}", name) for kind in _KINDS)
        or vocabulary.lookup("fields.result", name) == "status"
    )


def heading(text: str) -> str:
    """Escape the heading of a section that the protocol does not know."""
    known = _is_known(text) or status_field(Line(0, text)) or split_title(text)[0]
    return _literal_if(known or heading_text(text) != text, text)


def name(text: str, kind: str) -> str:
    """Escape the name of a field that the protocol does not know."""
    return _literal_if(vocabulary.lookup(f"fields.{kind}", text) or value(text) != text, text)


def identifier(text: str | None) -> str:
    if text is None:
        return "—"
    plain = is_safe_id(text) and unicodedata.normalize("NFKC", text) == text
    misread = not plain or read_id(text) != text or vocabulary.is_placeholder(text)
    return _literal_if(misread, text)


def prose(text: str) -> str:
    """Escape the text of a section: put it in a fence unless it reads back unchanged."""
    problems: list[Diagnostic] = []
    lines = classify(text.split("\n"), 1, problems)
    plain = not problems and text_of(lines) == text and not any(map(_is_structure, lines))
    return text if plain else fence(text, VERBATIM)


def _is_structure(line: Line) -> bool:
    if line.kind == "heading":
        return line.level < 3 or _is_known(line.name) or bool(status_field(line))
    if line.kind != "text":
        return line.kind == "rule"
    field = read_field(line)
    label = field.name if field and not field.listed else line.text
    is_label = _is_known(label) and (bool(field) or not re.match(r"[\w\s-]", line.text))
    return is_label or vocabulary.is_placeholder(line.text.strip())


def demoted(text: str) -> str:
    """Lower the headings in an agent's Markdown, below the heading that names the agent."""
    problems: list[Diagnostic] = []
    lines = classify(text.split("\n"), 1, problems)
    texts = (f"{'#' * max(x.level + 1, 3)} {x.name}" if x.level else x.text for x in lines)
    return fence(text) if problems else "\n".join(texts)


def mermaid(text: str) -> str:
    """Escape the label of a node in a Mermaid diagram."""
    return re.sub(r"[^\w .,:()/'-]", lambda found: f"#{ord(found[0])};", text)


def task_type(text: str, language: Language) -> str:
    if text in vocabulary.table("values.type"):
        return vocabulary.label("values.type", text, language)
    return LITERAL + text if types_in(text) else line(text)


def input_file(entry: Input) -> str:
    if vocabulary.is_placeholder(entry.path):
        return f"{code(entry.path)} {LITERAL}{entry.note}"
    return code(entry.path) + (f" — {line(entry.note)}" if entry.note else "")


def queued(entry: Queued) -> str:
    if entry.id:
        return f"{queue_prefix(entry.id)} {item(entry.text)}".strip()
    return LITERAL + entry.text if split_id(entry.text)[0] else item(entry.text)


def front_matter(options: msgspec.Struct) -> str:
    values: dict[str, Any] = msgspec.to_builtins(options)
    values = {
        key: line(option) if isinstance(option, str) else option for key, option in values.items()
    }
    return f"---\n{frontmatter.dump(values)}---\n" if values else ""


def without_orders(text: str) -> str:
    """Text that mentions nobody on a forge, closes nothing, and skips no CI.

    A word joiner, which is not seen, goes after each sign that would begin one of those.
    """
    return _ORDERS.sub("\\g<0>\u2060", text)


def inert(text: str) -> str:
    """The same for Markdown, which must also bring no HTML and no image."""
    return without_orders(_MARKUP.sub("\\g<0>\u2060", text))


_MARKUP = re.compile(r"[@#!<](?=\S)|&(?=\w+;)")
_ORDERS = re.compile(
    r"(?<!\w)@(?=\w)|[#!](?=\d)|\bGH(?=-\d)|/(?:issues|pulls?)(?=/)|\bskip(?=-checks:)|NO(?=_CI\b)"
    r"|\[(?=(?:skip|no)[\s_-]+\w+\]|\w+[\s_-]+skip\])",
    re.IGNORECASE,
)

_EMPTY_SECTION = re.compile(
    r"(?m)^## (Background|Goal|Input files|Constraints|Completion criteria"
    r"|背景|目标|输入文件|约束|完成标准)\n+(?=^## |\Z)"
)


def without_empty_sections(document: str) -> str:
    """A task's text for a prompt, without the sections that the template left empty."""
    return _EMPTY_SECTION.sub("", f"{document.rstrip()}\n").rstrip()


# Each public function above this line is a filter.
FILTERS = {
    key: function
    for key, function in globals().items()
    if getattr(function, "__module__", "") == __name__ and not key.startswith("_")
}
