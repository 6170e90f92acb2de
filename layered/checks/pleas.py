"""A worker's plea for an exception to a rule. Only the examiner or the guardian can grant it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from layered.checks.agent_report import lines_labelled
from layered.contracts.markdown.text import shorten
from layered.contracts.models import ExceptionKind, Result

_KIND_AND_WHY = re.compile(rf"`?({'|'.join(get_args(ExceptionKind))})\b[\W_]*(.*)", re.IGNORECASE)


@dataclass(slots=True)
class Plea:
    kind: ExceptionKind
    why: str
    tests: Sequence[str] = ()  # Those that it would excuse.
    can_be_granted: bool = True
    has_examiner: bool = False
    is_granted: bool | None = None  # None until the examiner has ruled.

    @property
    def key(self) -> str:
        """A ruling holds for later attempts, unless they change other tests."""
        return " ".join([self.kind, *sorted(self.tests)])

    @property
    def stands(self) -> bool:
        """Whether the rule is set aside: for good, or until the examiner has ruled."""
        return self.has_examiner and self.can_be_granted and self.is_granted is not False


def plea_in(
    report: Result, kind: ExceptionKind, tests: Sequence[str], rulings: Mapping[str, bool]
) -> Plea | None:
    """The plea for `kind`, if the report makes one or an earlier one was granted."""
    lines = map(_KIND_AND_WHY.match, lines_labelled("exception|例外", report))
    reasons = [line[2] for line in lines if line and line[1].lower() == kind]
    plea = Plea(kind, shorten(" ".join(reasons), 600), tests)
    plea.is_granted = rulings.get(plea.key)
    return plea if reasons or plea.is_granted else None
