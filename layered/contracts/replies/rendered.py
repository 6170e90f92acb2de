"""Gives text that was copied from a rendered window its Markdown back."""

import re

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.inline import read_field, starts_like_structure
from layered.contracts.markdown.outline import scan, split_title
from layered.contracts.markdown.text import code
from layered.contracts.replies.chatter import is_offer

_COMMAND = re.compile(r"(^|[\s:：])[$＄] ([\w./(!\[].*?)[\s。]*$")
_LISTS = {"inputs", "constraints", "criteria", "outputs", "problems", "suggestions"}
_LISTS |= {"goals", "queue", "blockers"}


def _section(line: str, kinds: list[str]) -> str | None:
    name = line.strip()
    if not name or "\t" in name or "*" in name or starts_like_structure(name) or name[-1] in ":：>":
        return None
    return next(filter(None, (vocabulary.lookup(f"sections.{kind}", name) for kind in kinds)), None)


def is_rendered(text: str) -> bool:
    """Whether `text` has no heading, but names of sections on lines of their own."""
    lines = scan(text).lines
    if any(line.kind == "heading" or line.opens for line in lines):
        return False
    names = {_section(line.text, ["task", "result"]) for line in lines if line.kind == "text"}
    has_title = any(_title_kind(line.text) for line in lines)
    has_tabs = any("\t" in line.text.strip() for line in lines)
    return len(names - {None}) >= (1 if has_title or has_tabs else 2)


def _title_kind(line: str) -> str | None:
    kind, rest = split_title(line.strip("⏺● "))
    is_in_a_block = "\t" in line or starts_like_structure(line.lstrip("●"))
    return kind if (rest or kind == "state") and not is_in_a_block else None


def restored(text: str) -> str:
    lines: list[str] = []
    kinds = ["task", "result"]
    section = None
    is_from_a_terminal = bool(re.search("(?m)^[⏺●] ", text))
    for line in text.split("\n"):
        line = re.sub("^(?:[⏺●] |  )", "", line) if is_from_a_terminal else line
        bare = line.strip()
        if (kind := _title_kind(line)) and (kind != "result" or section != "summary"):
            kinds, section = [kind], None
            line = f"# {bare}"
        elif found := _section(line, kinds):
            section = found
            line = f"## {bare}"
        elif "\t" in bare:
            cells = (_marked(cell, section).replace("|", "\\|") for cell in bare.split("\t"))
            line = f"| {' | '.join(cells)} |"
        elif section in _LISTS and bare[:1] not in "|" and not _is_after_the_list(lines, bare):
            line = _as_item(line, lines[-1], section)
        lines.append(line)
    return "\n".join(lines)


def _as_item(line: str, above: str, section: str | None) -> str:
    bare = line.strip()
    if starts_like_structure(bare):
        return _marked(line if line.startswith("  ") else bare, section)
    is_wrapped = line.startswith("  ") and above.lstrip().startswith("- ")
    is_chat = is_offer(bare) and not above.startswith("#") and not _COMMAND.search(bare)
    return line if is_wrapped or is_chat else _marked(f"- {bare}", section)


def _is_after_the_list(lines: list[str], text: str) -> bool:
    """A window leaves no blank line between items, but one before the paragraph that follows."""
    above = next((line for line in reversed(lines[-4:]) if line.strip()), "")
    is_paragraph = not lines[-1].strip() and not above.startswith("#")
    is_item = _COMMAND.search(text) or starts_like_structure(text) or read_field(Line(0, text))
    return is_paragraph and (not is_item or text.endswith((":", "：")))


def _marked(text: str, section: str | None) -> str:
    if section != "criteria" or "`" in text:
        return text
    return _COMMAND.sub(lambda found: found[1] + code(f"$ {found[2]}"), text)
