"""What `verify` has found, as the terminal, `--json`, the tool and the hook all give it."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from layered.checks.change import Change
from layered.checks.exam import showing
from layered.checks.exam.marking import Marked
from layered.checks.findings import Finding, Outcome
from layered.checks.proof.evidence import Compared
from layered.checks.results import feedback, in_words, notes_on
from layered.checks.runners.table import is_case_file
from layered.checks.verdict import Verdict
from layered.checks.wording import evidence_of
from layered.contracts.models import Language
from layered.git.objects import names_in
from layered.messages import _

_SIGNS = {"held": "✓", "failed": "✗", "unknown": "?"}


class Row(msgspec.Struct, omit_defaults=True):
    kind: Literal["check", "requirement", "rule"]
    outcome: Outcome
    subject: str
    evidence: str = ""

    def __str__(self) -> str:
        sign = "·" if (self.kind, self.outcome) == ("rule", "held") else _SIGNS[self.outcome]
        return f"{sign} {self.subject}" + f": {self.evidence}" * bool(self.evidence)


class Verified(msgspec.Struct):
    outcome: Outcome
    headline: str
    findings: list[Row]
    for_the_agent: str  # What has failed, with each requirement's first test and its output.
    calls: int

    def __str__(self) -> str:
        rows = "\n".join(map(str, self.findings))
        return "\n\n".join(filter(None, [rows, self.for_the_agent, self.headline]))


def _row(finding: Finding, language: Language) -> Row:
    match finding.evidence:
        case Marked() as one:
            return Row("requirement", one.outcome, finding.subject, showing.in_words(one, language))
        case Compared(obstacle=None) as one:
            return Row("check", finding.outcome, finding.subject, evidence_of(one, language))
    return Row("rule", finding.outcome, in_words(finding, language))


def _left_out(change: Change, verdict: Verdict) -> Iterator[str]:
    """What there was no means to judge."""
    ran = change.policy.always or any(one.after.outcomes for one in verdict.evidence(Compared))
    names = names_in(change.checkout.top, change.work.base.tree) if change.work else []
    if not ran and any(map(is_case_file, names)):
        yield _("The project's tests did not run. Run `layered init`, and set [checks] always")
    if not change.policy.is_examined:
        yield _("No agent examined the requirements. Put claude, codex or gemini on PATH")


def outcome_of(change: Change, verdict: Verdict, calls: int, *, can_answer: bool) -> Verified:
    """A worker who `can_answer` is told how to dispute a test, and how to ask for an exception."""
    language, rows = change.task.language, verdict.evidence(Marked)
    notes = [one for one in notes_on(verdict, (), ()) if one not in verdict.findings]
    found = [_row(one, language) for one in [*verdict.findings, *notes] if one.code or one.subject]
    found += [Row("rule", "unknown", text) for text in _left_out(change, verdict)]
    outcome: Outcome = "held"
    headline, failures = _("✅ Done: {detail}", detail=showing.headline(rows, language)), ""
    if any(one.outcome == "failed" for one in verdict.findings):
        outcome, headline = "failed", _("❌ Not done.")
        told = feedback(change.templates, verdict, language, can_answer)
        failures = _("For your agent:") + "\n" + told
        if change.policy.is_examined and not rows:
            headline += " " + _("The requirements are examined once this is mended.")
        elif not can_answer and any(one.failing for one in rows):
            headline += " " + _("If a test is wrong, ask in more exact words, for a new exam.")
    elif verdict.status != "done" or any(row.outcome == "unknown" for row in found):
        outcome, headline = "unknown", _("⚠️ Not known to be done.")
    clean = change.caller.environment.clean
    for row in found:
        row.subject, row.evidence = clean(row.subject), clean(row.evidence)
    return Verified(outcome, headline, found, clean(failures.strip()), calls)
