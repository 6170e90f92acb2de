"""What the rules look at, and what they find."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from layered.checks.edits import Edit
from layered.contracts.models import RemarkRule
from layered.contracts.outcomes import Outcomes


@dataclass(frozen=True, slots=True)
class Found:
    rule: RemarkRule
    phrase: str
    file: str
    line: int = 0
    name: str = ""  # The thing that it is about, if that is not the whole file.


@dataclass(frozen=True, slots=True)
class Edits:
    edits: Sequence[Edit]
    # The lines of the product's source that have one of some words, each with its file.
    search: Callable[[Collection[str]], list[tuple[str, str]]]
    outcomes: Sequence[Outcomes | None]  # Of the checks that ran tests.
