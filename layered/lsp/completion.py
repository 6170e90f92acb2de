"""What could come next at a place in a document."""

import os
import re
from contextlib import suppress
from pathlib import Path

from layered.app.workspace import Workspace
from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import read_field
from layered.contracts.markdown.outline import outline, scan
from layered.contracts.models import MODES, PRIORITIES, TYPES, Document, Kind, Language, kind_of
from layered.contracts.readers.result import status_words

_LAST_WORD = re.compile(r"[^\s,，、:：\[`*]*$")
_MOST_PATHS = 200


def complete(
    text: str, number: int, before: str, document: Document, ws: Workspace | None, folder: Path
) -> tuple[str, dict[str, str]]:
    """The typed text that a choice replaces, and the choices, each with a note.

    `before` is line `number` as far as the cursor.
    """
    kind = kind_of(document)
    language = document.language
    found = outline(scan(text + "\n"), kind)
    if heading := re.fullmatch(r"#{2,}(\s*)(.*)", before):
        present = {s.key for s in found.sections if s.heading.number != number}
        words = f"sections.{kind}"
        absent = [key for key in vocabulary.table(words) if key not in present]
        space = "" if heading[1] else " "
        return heading[2], {space + vocabulary.label(words, key, language): "" for key in absent}
    word = (_LAST_WORD.findall(before) or [""])[0]
    if any(line.number == number for line in found.lines_of("inputs")):
        return word.rpartition("/")[2], _paths(ws.project if ws else folder, word)
    field = read_field(Line(number, before))
    key = field and vocabulary.lookup(f"fields.{kind}", field.name)
    if field and key == "status":
        return field.raw, dict.fromkeys(status_words(language), "")
    return word, _values(key or "", kind, language, ws)


def _values(key: str, kind: Kind, language: Language, ws: Workspace | None) -> dict[str, str]:
    fixed = {
        "type": [vocabulary.label("values.type", name, language) for name in TYPES],
        "priority": PRIORITIES,
        "mode": MODES,
        "draft": ["true", "false"],
    }
    if ws and key in ("agent", "agents"):
        return {name: agent.kind for name, agent in ws.settings.agents.items()}
    if ws and (key == "after" or (key, kind) == ("id", "result")):
        ledger = ws.refresh()
        entries = [*ledger.open.values(), *ledger.last_ended()]
        return {entry.id: entry.title for entry in entries}
    return dict.fromkeys(fixed.get(key, ()), "")


def _paths(project: Path, typed: str) -> dict[str, str]:
    folder, _, start = typed.rpartition("/")
    with suppress(OSError, ValueError), os.scandir(project / folder) as entries:
        names = [f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries]
        names = [name for name in names if name.startswith(start)]
        shown = sorted(name for name in names if start or not name.startswith("."))
        return dict.fromkeys(shown[:_MOST_PATHS], "")
    return {}
