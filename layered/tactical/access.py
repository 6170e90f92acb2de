"""Asks the guardian for a decision, and for what the work must not do or have unasked."""

from layered.checkout.tracking.ignored import too_large
from layered.checks.proof.evidence import Compared
from layered.checks.verdict import Verdict
from layered.contracts.wire import Answer, Question
from layered.messages import _
from layered.sandbox.network import GRANT
from layered.sandbox.refusals import hosts_among
from layered.tactical.attempt import Job


def answer_to(job: Job, question: Question) -> Answer:
    """The answer that the guardian gave while the task waited. With none, the task waits."""
    given = (one for one in job.assignment.answers if one.request.is_same_as(question))
    return next(given, None) or job.port.ask(question, wait=False)


def _ask(job: Job, text: str, grants: list[str], refusal: str) -> None:
    subject, options = ", ".join(grants), ["allow", refusal]
    asked = Question(kind="access", message=text, options=options, subject=subject, grants=grants)
    if not set(grants) <= set(job.assignment.grants):
        answer_to(job, asked)


def ask_about_large_files(job: Job) -> None:
    place = job.checkout.place
    is_exposed = place.in_git and not place.is_worktree and not job.tracker.is_sealed
    if is_exposed and (names := too_large(place.top, place.workspace or place.top)):
        text = _(
            "Git ignores {names}, which is too large to keep a copy of. With no sandbox, an agent "
            "could change or delete it for good. Let agents work beside it?",
            names=", ".join(names[:10]),
        )
        _ask(job, text, [f"work beside {name}" for name in names], "cancel")


def ask_about_hosts(job: Job, verdict: Verdict) -> None:
    """Before a failure counts, ask about the hosts that the sandbox refused meanwhile."""
    red = (one.after for one in verdict.evidence(Compared) if not one.after.passed)
    if hosts := hosts_among([*job.memo.refused, *(line for run in red for line in run.refusals)]):
        text = _("The sandbox refused {names}, and the task fell short.", names=", ".join(hosts))
        _ask(job, text, [GRANT + host for host in hosts], "deny")
