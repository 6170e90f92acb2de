"""A finding: what became of one thing that was set to be verified."""

from dataclasses import dataclass
from typing import Literal

from layered.contracts.models import ExceptionKind

Outcome = Literal["held", "failed", "unknown"]
Mender = Literal["worker", "examiner", "guardian"]


@dataclass(frozen=True, slots=True)
class Finding:
    code: str  # Names a phrase: the result's `reason` or, for what held, a note. It may be empty.
    subject: str = ""  # A command, a requirement or some files, in Markdown.
    outcome: Outcome = "failed"
    mended_by: Mender | None = "worker"
    evidence: object = None  # Data from its source, which views put into words.
    exception: ExceptionKind | None = None  # The one that could set it aside.


def held(note: str = "", subject: str = "", evidence: object = None) -> Finding:
    return Finding(note, subject, "held", None, evidence)


def unknown(reason: str, subject: str = "", evidence: object = None) -> Finding:
    """What nobody but the guardian can settle any more."""
    return Finding(reason, subject, "unknown", "guardian", evidence)
