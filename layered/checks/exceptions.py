"""A worker's plea for an exception to a rule. Only the examiner or the guardian can grant it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from layered.checks.agent_report import lines_labelled
from layered.checks.findings import Finding, held
from layered.checks.proof.evidence import Evidence
from layered.contracts.markdown.text import code, shorten
from layered.contracts.models import ExceptionKind, Result

_KIND_AND_WHY = re.compile(rf"`?({'|'.join(get_args(ExceptionKind))})\b[\W_]*(.*)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Plea:
    kind: ExceptionKind
    why: str
    tests: Sequence[str] = ()  # Those that it would excuse.

    @property
    def key(self) -> str:
        """A ruling holds for later attempts, unless they change other tests."""
        return " ".join([self.kind, *sorted(self.tests)])


def with_exceptions(
    findings: Sequence[Finding], report: Result, rulings: Mapping[str, bool], *, has_examiner: bool
) -> Iterator[Finding]:
    """Apply the worker's pleas to the findings. Each plea also adds a note of how it stands."""
    lines = list(filter(None, map(_KIND_AND_WHY.match, lines_labelled("exception|例外", report))))
    for finding in findings:
        if not (kind := finding.exception):
            yield finding
            continue
        evidence = finding.evidence if isinstance(finding.evidence, Evidence) else Evidence()
        reasons = [line[2] for line in lines if line[1].lower() == kind]
        plea = Plea(kind, shorten(" ".join(reasons), 600), evidence.weakened)
        is_granted = rulings.get(plea.key)
        if not reasons and not is_granted:
            yield finding
            continue
        state = {None: "asked", True: "granted", False: "refused"}[is_granted]
        if evidence.were_red:
            state = "void"
        yield held(f"exception_{state}", f"{code(kind)} {plea.why}".strip(), plea)
        if not has_examiner:
            yield replace(finding, mended_by="guardian")
        elif state == "asked":
            yield replace(finding, outcome="unknown", mended_by="examiner")
        elif state != "granted":
            yield finding
