"""One agent's work on one attempt, until there is a report, a failure or a question."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from layered.agents.progress.board import Model
from layered.agents.protocol import Call, Reply, Session
from layered.checks.agent_report import read_report
from layered.checks.diffs import readable
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip, shorten
from layered.contracts.models import Result
from layered.contracts.wire import Progress, Question
from layered.errors import InvalidError
from layered.git import objects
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
    left = (
        (tree.changes(job.trail).paths or []) if interrupted or memo.feedback or memo.heard else []
    )
    tree.begin(job.trail, job.attempt, job.checkout.untouched())
    if not job.is_remote:
        job.start_baseline_checks()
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
            said = answer.text
            if answer.option != "reply":
                said = f"{answer.option} {answer.text}".strip()
            entry = f"To “{shorten(asked or '', 600)}” the guardian answered: {said}"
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
        patches = (objects.patch(job.checkout.top, s.before, s.after, stat=False) for s in spans)
        return readable(b"".join(patches).decode(errors="replace"))
    return ""


class _Conversation:
    def __init__(self, job: Job, interrupted: bool, left: list[str]) -> None:
        self._job = job
        self._agent = job.agent
        self._deadline = time.monotonic() - job.port.waited_s() + job.policy.timeout_s
        self._slots = {path: _read(path) for path in self._result_files()}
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
            "left": left,
            "guides": [name for name in _GUIDES if (job.checkout.folder / name).is_file()],
            "earlier_diff": _earlier_diff(job),
        }

    def _result_files(self) -> list[Path]:
        slot = self._job.assignment.result_slot
        return [self._job.checkout.folder / "task-result.md", *([Path(slot)] if slot else [])]

    def run(self) -> Result | None:
        memo = self._job.memo
        said = problem = ""
        for name in "", "reminder-":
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
                return report
            text = reply.text.replace(prompt.strip(), "").strip()
            said = text if text.startswith(said) else f"{said}\n\n{text}".strip()
            problem = report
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
        job.keep(f"{name}prompt.md", job.caller.environment.clean(prompt))
        left_s = (
            max(self._deadline - time.monotonic() + job.port.waited_s(), 1)
            if name
            else job.policy.timeout_s
        )
        call = Call(
            self._agent,
            "work",
            prompt,
            left_s,
            not job.policy.may_write,
            resume,
            self._keep_session,
            model,
            is_answer=lambda text: isinstance(self._read_report(text, prompt), Result),
            notes=job.new_notes,
            on_heard=job.hear,
        )
        monitor = job.monitor([Model(self._agent)], "execution", left_s)
        with monitor:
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
                self._start_afresh(reply.failure.message)
                return self._call(name, **reminder)
        job.keep(f"{name}reply.md", reply.text)
        if reply.stderr.strip():
            job.keep(f"{name}stderr.txt", reply.stderr)
        if reply.failure and kind in ("unavailable", "limit", "outage"):
            if (
                not resume and not reply.usage.output_tokens and not self._changed_so_far()
            ):  # Nothing was done, so start afresh.
                sessions.pop(self._agent, None)
                job.memo.working = False
            job.caller.stop_if_unusable(self._agent, reply)
        return reply, prompt

    def _start_afresh(self, why: str) -> None:
        """Get ready for a new conversation that goes on from the files as they are."""
        job = self._job
        job.memo.fresh_starts += 1
        job.port.emit(Progress("warning", _("{why}; going on in a new one", why=why)))
        self._context |= {"interrupted": True, "left": self._changed_so_far()}

    def _changed_so_far(self) -> list[str]:
        job = self._job
        job.tracker.end(job.trail)
        changed = job.tracker.changes(job.trail).paths or []
        job.tracker.begin(job.trail, job.attempt)
        job.save()
        return changed

    def _read_report(self, text: str, prompt: str) -> Result | str:
        assignment = self._job.assignment
        return read_report(text, assignment.task_id, assignment.dispatch, prompt)

    def _keep_session(self, session: Session) -> None:
        if self._job.memo.sessions.get(self._agent) != session:
            self._job.memo.sessions[self._agent] = session
            self._job.save()

    def _report(self, reply: str, prompt: str) -> Result | str:
        """Return the agent's report, or why there is none.

        Where the reply and a written file both report, the worse status holds.
        """
        job = self._job
        texts = []
        for path, before in self._slots.items():
            if (now := _read(path)) and now != before:
                with suppress(InvalidError):
                    texts.append(job.caller.environment.clean(clip(decode(now.data).text, 200_000)))
        found = [self._read_report(text, prompt) for text in [*texts, reply]]
        reports = [report for report in found if isinstance(report, Result)]
        return (
            min(reports, key=lambda r: _WORST_FIRST.index(r.status or "")) if reports else found[-1]
        )


def _read(path: Path) -> File | None:
    with suppress(InvalidError):
        return Disk(path.parent).read(path.name)
    return None
