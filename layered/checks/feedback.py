"""What a worker is told of a verdict: what it can mend, and never a test that is hidden."""

from layered.checks.exam.marking import Marked
from layered.checks.exam.showing import shown_to_worker
from layered.checks.exceptions import Plea
from layered.checks.results import evidence_in
from layered.checks.verdict import Verdict
from layered.checks.wording import evidence_of
from layered.contracts.models import Language, Remark
from layered.contracts.templates import Templates


def feedback(templates: Templates, verdict: Verdict, language: Language = "en") -> str:
    evidence = evidence_in(verdict)
    failed = verdict.failed_checks[:5]
    return templates.render(
        "parts/failures",
        language=language,
        failures=[one for one in verdict.against if one.outcome == "failed"],
        remarks=verdict.evidence(Remark),
        shown=shown_to_worker(verdict.paper, verdict.evidence(Marked)),
        may_dispute=not verdict.paper.disputes,
        pleas=[one for one in verdict.findings if isinstance(one.evidence, Plea)],
        evidence=evidence,
        checks=[(run, evidence_of(evidence.checks[run.command], language)) for run in failed],
    )
