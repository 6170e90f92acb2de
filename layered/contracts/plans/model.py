"""What a plan says, whatever its format."""

from dataclasses import dataclass, field
from itertools import pairwise

from layered.contracts.models import Criterion, Priority
from layered.contracts.replies.coverage import LeftOut


@dataclass(slots=True, eq=False)
class Step:
    title: str
    line: int
    label: str = ""  # The plan's own name for it, such as T001 or 2.3.
    goal: str = ""
    background: str = ""  # What its phase or group is for.
    criteria: list[Criterion] = field(default_factory=list)
    after: list["Step"] = field(default_factory=list)  # By the plan's order,
    needs: list["Step"] = field(default_factory=list)  # and because the plan says so.
    priority: Priority | None = None
    is_done: bool = False
    is_manual: bool = False  # By its place in the plan. Its title may say so too.
    note: str = ""  # For the guardian, such as that it is optional.
    boxes: list[int] = field(default_factory=list)  # The lines to tick when it is done.


@dataclass(slots=True)
class Plan:
    format: str
    steps: list[Step]
    header: str = ""
    for_each: list[Criterion] = field(default_factory=list)  # These hold after every step,
    at_the_end: list[Criterion] = field(default_factory=list)  # and these after the last.
    left_out: list[LeftOut] = field(default_factory=list)
    used: set[int] = field(default_factory=set)  # The lines that it was read from.
    done_mark: tuple[str, str] | None = None  # Without boxes: a pattern, and what replaces it.


def in_sequence(steps: list[Step]) -> list[Step]:
    for earlier, later in pairwise(steps):
        later.after.append(earlier)
    return steps
