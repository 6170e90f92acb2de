"""The reader's rule: every line of a reply is either used, or shown as left out."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from layered.contracts.markdown.text import shorten, split_lines
from layered.messages import _

# Such a line says nothing by itself: a rule, a fence, or the line under a table's header.
_ONLY_LAYOUT = re.compile(r"[-=*_|:>\s]*|\s*(?:`{3,}|~{3,})[\w+-]*\s*")


@dataclass(frozen=True, slots=True)
class LeftOut:
    line: int
    text: str
    why: str = ""
    last_line: int = 0

    def __str__(self) -> str:
        lines = f"{self.line}–{self.last_line}" if self.last_line > self.line else self.line
        text = " — ".join(filter(None, [shorten(self.text, 300), self.why]))
        return _("Left out, line {line}: {text}", line=lines, text=text)


def lines_in(text: str, first: int = 1) -> set[int]:
    """The numbers of the lines that hold anything."""
    return {number for number, line in enumerate(split_lines(text), first) if line.strip()}


def left_out(text: str, used: Collection[int]) -> list[LeftOut]:
    """Each paragraph of `text` that is not among the `used` lines."""
    found: list[LeftOut] = []
    for number, line in enumerate(split_lines(text), 1):
        if number in used or _ONLY_LAYOUT.fullmatch(line[:400]):
            continue
        if found and found[-1].last_line == number - 1:
            found[-1] = LeftOut(found[-1].line, found[-1].text[:2000] + line, "", number)
        else:
            found.append(LeftOut(number, line, "", number))
    return found
