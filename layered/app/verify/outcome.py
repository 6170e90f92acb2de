"""What `verify` has found, as the terminal, `--json`, the tool and the hook all give it."""

from typing import Literal

import msgspec

from layered.checks.change import Change
from layered.checks.exam import showing
from layered.checks.exam.marking import Marked
from layered.checks.findings import Finding, Outcome
from layered.checks.proof.evidence import Compared
from layered.checks.results import feedback, in_words
from layered.checks.verdict import Verdict
from layered.checks.wording import evidence_of
from layered.contracts.models import Language
from layered.messages import _

_SIGNS = {"held": "✓", "failed": "✗", "unknown": "?"}


class Row(msgspec.Struct, omit_defaults=True):
    kind: Literal["check", "requirement", "rule"]
    outcome: Outcome
    subject: str
    evidence: str = ""


class Verified(msgspec.Struct):
    outcome: Outcome
    headline: str
    findings: list[Row]
    for_the_agent: str  # What has failed, with each requirement's first test and its output.
    calls: int

    def __str__(self) -> str:
        rows = (
            f"{_SIGNS[row.outcome]} {row.subject}" + f": {row.evidence}" * bool(row.evidence)
            for row in self.findings
        )
        return "\n\n".join(filter(None, ["\n".join(rows), self.for_the_agent, self.headline]))


def _row(finding: Finding, language: Language) -> Row:
    match finding.evidence:
        case Marked() as one:
            return Row("requirement", one.outcome, finding.subject, showing.in_words(one, language))
        case Compared(obstacle=None) as one:
            return Row("check", finding.outcome, finding.subject, evidence_of(one, language))
    said = in_words(finding, language) if finding.code else str(finding.evidence)
    return Row("rule", finding.outcome, said)


def outcome_of(change: Change, verdict: Verdict, calls: int) -> Verified:
    language, rows = change.task.language, verdict.evidence(Marked)
    listed = [one for one in verdict.findings if one.code or one.subject]
    outcome: Outcome = "held"
    headline, failures = _("✅ Done: {detail}", detail=showing.headline(rows, language)), ""
    if any(one.outcome == "failed" for one in verdict.findings):
        outcome, headline = "failed", _("❌ Not done.")
        failures = _("For your agent:") + "\n" + feedback(change.templates, verdict, language)
        if change.policy.is_examined and not rows:
            headline += " " + _("The requirements are examined once this is mended.")
    elif verdict.status != "done":
        outcome, headline = "unknown", _("⚠️ Not known to be done.")
    clean = change.caller.environment.clean
    found = [_row(one, language) for one in listed]
    for row in found:
        row.subject, row.evidence = clean(row.subject), clean(row.evidence)
    return Verified(outcome, headline, found, clean(failures.strip()), calls)
