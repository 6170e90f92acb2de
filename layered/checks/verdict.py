"""The verdict: a pure function of the findings. Done needs all of them held."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from layered.checks.findings import Finding
from layered.checks.proof.evidence import Compared
from layered.contracts.exam import Paper
from layered.contracts.models import Status
from layered.environment import CommandRun
from layered.system.disk import digest

T = TypeVar("T")
_VARYING = re.compile(r"\d+[.:]\d+|0x[0-9a-f]+|\d+ ?ms\b|/tmp\S+")
# The guardian must act on wiped work, and a weakened test explains the checks. Other reasons
# stay in the order in which they were found.
_FIRST = ("wiped", "tests_weakened", "agent_failed", "check_failed")


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    findings: tuple[Finding, ...]

    @property
    def against(self) -> list[Finding]:
        """Why the task is not done, without what only waits for an exam that was not reached."""
        found = [f for f in self.findings if f.outcome != "held" and f.mended_by != "examiner"]
        return sorted(found, key=_rank)

    @property
    def reason(self) -> str | None:
        return next((one.code for one in self.against), None)

    def has(self, code: str) -> bool:
        return any(one.code == code for one in self.findings)

    def evidence(self, kind: type[T]) -> list[T]:
        return [one.evidence for one in self.findings if isinstance(one.evidence, kind)]

    @property
    def paper(self) -> Paper:
        """The exam as it now stands. It is empty if the work did not get that far."""
        return next(iter(self.evidence(Paper)), Paper())

    @property
    def failed_checks(self) -> list[CommandRun]:
        failed = (one.evidence for one in self.against if one.code == "check_failed")
        return [one.after for one in failed if isinstance(one, Compared)]

    def fingerprint(self, of_the_work: str) -> str:
        """A digest that is equal for the same failure with no change in between."""
        outputs = [(run.code, _VARYING.sub("", run.output)) for run in self.failed_checks]
        reasons = [(one.code, one.subject) for one in self.against]
        return digest(repr((reasons, outputs, of_the_work)).encode())


def _rank(finding: Finding) -> tuple[bool, int]:
    place = _FIRST.index(finding.code) if finding.code in _FIRST else len(_FIRST)
    return finding.outcome == "unknown", place


def all_hold(findings: Sequence[Finding]) -> bool:
    return all(one.outcome == "held" for one in findings)


def judge(findings: Sequence[Finding]) -> Verdict:
    own = [one for one in findings if isinstance(one.evidence, Compared) and one.evidence.is_own]
    has_given_up = any(one.code in ("agent_failed", "reported_failed") for one in findings)
    status: Status = "partial"
    if all_hold(findings):
        status = "done"
    elif has_given_up or (own and all(one.outcome == "failed" for one in own)):
        status = "failed"
    return Verdict(status, tuple(findings))
