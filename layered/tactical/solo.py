"""One agent's work on one attempt, until there is a report, a failure or a question."""

from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import msgspec

from layered.agents.progress.board import Model
from layered.agents.protocol import Call, Reply, Session
from layered.checkout.tracking.changes import Changes
from layered.checks.agent_report import ASSUMPTION, lines_labelled, read_report
from layered.checks.attempt import start_baseline_checks
from layered.checks.diffs import diff_of
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import Result
from layered.contracts.wire import Progress, Question
from layered.errors import InvalidError
from layered.git.repository import GitError
from layered.messages import _
from layered.system.disk import Disk, File
from layered.tactical.attempt import Job

_WORST_FIRST = ("failed", "partial", "done")
_GUIDES = ("AGENTS.md", "CLAUDE.md", "CONTRIBUTING.md", "CONTRIBUTING.rst", "CONTRIBUTING")
_MOST_FRESH_STARTS = 2  # In one attempt.


def work(job: Job) -> None:
    """Have the agent work, and put its report or error in the memo. A question frees the lane."""
    memo = job.memo
    if _take_answers(job):
        return
    job.hear_new_notes()
    tree, interrupted = job.tracker, memo.working
    tree.end(job.trail)  # What a crash left open.
    has_begun = interrupted or memo.feedback or memo.heard
    left = (tree.changes(job.trail).paths or []) if has_begun else []
    tree.begin(job.trail, job.attempt)
    if not job.is_remote:
        start_baseline_checks(job.change(), job.trail)
    memo.working = True
    job.save()
    try:
        outcome = _Conversation(job, interrupted, left).run()
        memo.working = False
    finally:
        tree.end(job.trail)
    if isinstance(outcome, Result):
        memo.report = msgspec.json.encode(outcome).decode()
    job.save()
    if job.new_notes():  # One may be the answer.
        memo.question = None
    if memo.question is not None:
        shown = clip(memo.question, 4000) or _("(an empty reply)")
        message = _(
            "{agent} ended without a status. It said:\n{shown}\n`reply TEXT` answers "
            "it; `check` takes it as done and runs the checks.",
            agent=job.agent,
            shown=shown,
        )
        options = ["reply", "check", "cancel"]
        job.port.ask(Question(kind="question", message=message, options=options), wait=False)


def _take_answers(job: Job) -> bool:
    """Note what the guardian said while the task waited. True if that stands for the report."""
    memo = job.memo
    for answer in job.assignment.answers:
        request = answer.request
        if request.kind == "question" and answer.option == "check" and memo.question is not None:
            report = Result(status="done", summary=memo.question)
            memo.report = msgspec.json.encode(report).decode()
            memo.question = None
            return True
        if request.rules.reaches_agent:
            asked = memo.question if request.kind == "question" else request.message
            entry = f"To “{shorten(asked or '', 600)}” the guardian answered: {answer.said}"
            if asked is not None and entry not in memo.said:
                memo.said.append(entry)
    memo.question = None
    return False


def _earlier_diff(job: Job) -> str:
    """What a task had changed when the guardian sent it back."""
    if not job.assignment.is_redo:
        return ""
    spans = [span for span in job.trail.spans if span.attempt <= job.assignment.attempts_before]
    with suppress(GitError):  # The snapshots may be on another machine.
        return diff_of(job.checkout.top, [(span.before, span.after) for span in spans])
    return ""


class _Conversation:
    def __init__(self, job: Job, interrupted: bool, left: list[str]) -> None:
        self._job = job
        self._agent = job.agent
        self._deadline = job.active_s() + job.policy.timeout_s
        slots = job.checkout.folder / "task-result.md", job.assignment.result_slot
        self._slots = {Path(name): _read(Path(name)) for name in slots if name}
        self._context: dict[str, object] = {
            **job.context(),
            "is_remote": job.is_remote,
            "attempt": job.attempt,
            "is_worktree": job.checkout.place.is_worktree,
            "setup": job.settings.worktree.setup,
            "confinement": job.caller.confinement(self._agent),
            "read_only": not job.policy.may_write,
            "always": [c for c in job.policy.always if c not in job.task.commands],
            "needs_proof": job.policy.needs_proof,
            "protect": list(job.policy.protect),
            "findings": job.memo.findings,
            "feedback": job.memo.feedback,
            "said": job.memo.said,
            "interrupted": interrupted,
            "is_unattended": job.settings.unattended,
            "left": left,
            "guides": [name for name in _GUIDES if (job.checkout.folder / name).is_file()],
            "earlier_diff": _earlier_diff(job),
        }

    def run(self) -> Result | None:
        memo, is_alone = self._job.memo, self._job.settings.unattended
        said = problem = tree = ""
        for number in count():
            name = {0: "", 1: "reminder-"}.get(number, f"reminder-{number}-")
            reply, prompt = self._call(name, problem=problem, previous=said)
            report = self._report(reply.text, prompt)
            has_hung = reply.failure and reply.failure.kind == "timeout"
            if has_hung and isinstance(report, Result):
                note = _("it has reported but does not end, so its work is checked")
                self._job.port.emit(Progress("warning", note))
            elif reply.failure:
                memo.error = reply.failure.message
                memo.was_cancelled = reply.failure.kind == "cancelled"
                return None
            if isinstance(report, Result):
                report.summary = report.summary or said
                earlier = lines_labelled(ASSUMPTION, Result(summary=said))
                listed = lines_labelled(ASSUMPTION, report)
                report.suggestions += [f"Assumption: {one}" for one in earlier if one not in listed]
                return report
            text = reply.text.strip()
            said = text if text.startswith(said) else f"{said}\n\n{text}".strip()
            problem = report
            # With nobody to answer, it is told to decide for as long as that gets work done.
            before = tree
            tree = self._changes().fingerprint if is_alone else ""
            if number and tree == before:
                break
        memo.question = said
        return None

    def _call(self, name: str, **reminder: str) -> tuple[Reply, str]:
        job, sessions = self._job, self._job.memo.sessions
        resume = sessions.get(self._agent)
        # The task's model is not meant for the fallback.
        is_named = self._agent == (job.task.agent or job.settings.default_agent)
        model = job.task.options.model if is_named else None
        prompt = job.templates.render(
            "prompts/work", resumed=bool(resume), **self._context, **reminder
        )
        job.keep(f"{name}prompt.md", job.environment.clean(prompt))
        left_s = job.policy.timeout_s
        if name:  # A reminder gets what the work has left.
            left_s = max(self._deadline - job.active_s(), 1)
        call = Call(
            self._agent,
            "work",
            prompt,
            left_s,
            not job.policy.may_write,
            resume,
            self._keep_session,
            model,
            is_answer=lambda text: isinstance(self._read_report(text), Result),
            notes=job.new_notes,
            on_heard=job.hear,
        )
        with closing(job.monitor([Model(self._agent)], left_s)) as monitor:
            reply = monitor.call(call)
            monitor.finish(self._agent, reply)
        kind = reply.failure.kind if reply.failure else None
        if resume and kind == "session":
            job.port.emit(Progress("warning", _("the conversation is gone; starting a new one")))
            del sessions[self._agent]
            return self._call(name, **reminder)
        if reply.failure and kind == "dead_end":
            sessions.pop(self._agent, None)
            if job.memo.fresh_starts < _MOST_FRESH_STARTS:
                job.memo.fresh_starts += 1
                note = _("{why}; going on in a new one", why=reply.failure.message)
                job.port.emit(Progress("warning", note))
                self._context |= {"interrupted": True, "left": self._changes().paths or []}
                return self._call(name, **reminder)
        job.keep(f"{name}reply.md", reply.text)
        if reply.stderr.strip():
            job.keep(f"{name}stderr.txt", reply.stderr)
        if reply.failure and kind in ("unavailable", "limit", "outage"):
            # If nothing was done, the next call starts afresh.
            if not resume and not reply.usage.output_tokens and not self._changes().paths:
                sessions.pop(self._agent, None)
                job.memo.working = False
            job.caller.stop_if_unusable(self._agent, reply)
        return reply, prompt

    def _changes(self) -> Changes:
        job = self._job
        job.tracker.end(job.trail)
        changed = job.tracker.changes(job.trail)
        job.tracker.begin(job.trail, job.attempt)
        job.save()
        return changed

    def _read_report(self, text: str) -> Result | str:
        return read_report(text, self._job.assignment.task_id, self._job.assignment.dispatch)

    def _keep_session(self, session: Session) -> None:
        if self._job.memo.sessions.get(self._agent) != session:
            self._job.memo.sessions[self._agent] = session
            self._job.save()

    def _report(self, reply: str, prompt: str) -> Result | str:
        """Return the agent's report, or why there is none.

        Where the reply and a written file both report, the worse status holds.
        """
        texts = []
        for path, before in self._slots.items():
            if (now := _read(path)) and now != before:
                with suppress(InvalidError):
                    text = self._job.environment.clean(clip(decode(now.data).text, 200_000))
                    texts.append(text.replace(prompt.strip(), ""))  # An echo says nothing.
        found = [self._read_report(text) for text in [*texts, reply]]
        reports = [report for report in found if isinstance(report, Result)]
        return min(reports, key=lambda r: _WORST_FIRST.index(r.status or ""), default=found[-1])


def _read(path: Path) -> File | None:
    with suppress(InvalidError):
        return Disk(path.parent).read(path.name)
    return None
