"""A change as text: for each file, its lines and its functions before and after."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from layered.checkout.tracking.work import Work
from layered.checks.diffs import is_generated
from layered.checks.syntax import Function, functions_in
from layered.git import objects
from layered.git.repository import storable

_LARGEST_PARSED = 1 << 20


@dataclass
class Edit:
    path: str
    old: bytes
    new: bytes
    is_added: bool = False
    is_deleted: bool = False
    is_test: bool = False
    # The lines that the change wrote, by number. A line that only moved is not among them.
    written: dict[int, str] = field(default_factory=dict)
    lost: int = 0  # How many of its lines are now in none of the changed files.

    @cached_property
    def is_binary(self) -> bool:
        return b"\0" in self.new[:8000]

    @cached_property
    def text(self) -> str:
        return "" if self.is_binary else self.new.decode(errors="replace")

    @cached_property
    def old_text(self) -> str:
        return "" if self.is_binary else self.old.decode(errors="replace")

    @property
    def is_by_hand(self) -> bool:
        return not self.is_binary and not is_generated(self.path, self.text)

    def _functions(self, source: bytes) -> list[Function]:
        is_parsed = self.is_by_hand and 0 < len(source) <= _LARGEST_PARSED
        return functions_in(self.path, source) if is_parsed else []

    @cached_property
    def functions(self) -> list[Function]:
        return self._functions(self.new)

    @cached_property
    def old_functions(self) -> list[Function]:
        return self._functions(self.old)


def edits_in(top: Path, work: Work, is_test: Callable[[str], bool]) -> list[Edit]:
    edits = []
    for name, (old, new) in objects.differences(top, work.base.tree, work.result.tree).items():
        texts = objects.content(top, old), objects.content(top, new)
        edits.append(Edit(storable(name), *texts, not old, not new, is_test(name)))
    return compared(edits)


def compared(edits: list[Edit]) -> list[Edit]:
    """Fill in what each edit wrote and lost. Counting lines takes less time than aligning them."""
    taken_out: list[Counter[str]] = []
    for edit in edits:
        left = Counter(line.strip() for line in edit.old_text.split("\n"))
        edit.written = _beyond(dict(enumerate(edit.text.split("\n"), 1)), left)
        taken_out.append(+left)
    loose = Counter(line for lines in taken_out for line in lines.elements())
    for edit in edits:
        edit.written = _beyond(edit.written, loose)
    for edit, lines in zip(edits, taken_out, strict=True):
        edit.lost = sum(min(count, loose[line]) for line, count in lines.items() if line)
    return edits


def _beyond(lines: dict[int, str], known: Counter[str]) -> dict[int, str]:
    """The lines for which `known` has no copy left. Each of the others uses one up."""
    found = {}
    for number, line in lines.items():
        if known[text := line.strip()] > 0:
            known[text] -= 1
        elif text:
            found[number] = line
    return found
