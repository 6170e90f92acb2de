"""The one examination: gathers the facts for a verdict, whoever did the work and wherever."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from layered.agents.caller import Caller
from layered.checkout.changes import ChangeTracker
from layered.checkout.checkout import Checkout
from layered.checkout.message import commit_message
from layered.checkout.trail import Trail
from layered.checks.commands import Check, CheckPhase, run_checks
from layered.checks.policy import policy_for
from layered.checks.report import missing_outputs
from layered.checks.review import review
from layered.checks.turns import Turns
from layered.checks.verdict import Facts, Judgement, Objection, judge, naming
from layered.contracts.models import Result, Task
from layered.contracts.phrases import phrase
from layered.contracts.templates import Templates
from layered.contracts.wire import Progress
from layered.environment import CommandRun
from layered.git.objects import SUBMODULE


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one attempt left behind, once its agent's processes are gone."""

    checkout: Checkout
    tracker: ChangeTracker
    trail: Trail
    task_text: str
    templates: Templates
    tampered: dict[str, str]  # Protected files that earlier tasks changed, as they were before.
    agent_error: str = ""
    was_cancelled: bool = False
    could_write: bool = False  # Nothing kept the agent from writing, whatever its task allows.
    is_remote: bool = False  # Then no change here does not mean that there was none.
    written_by_panel: Sequence[str] = ()


def examine(
    caller: Caller,
    task: Task,
    phase: CheckPhase,
    *,
    report: Result | None = None,
    work: Work | None = None,
    also: Sequence[str] = (),
) -> Judgement:
    """Judge a task by its checks and the commands in `also`.

    With `work`, its changes are also held against the task's policy, reviewed and committed.
    """
    commands = [*task.commands, *also]
    if work:
        return _WorkExamination(caller, task, work).judge(report, commands)
    return judge(Facts(task, report, checks=_run(caller, commands, phase, None)))


def _run(
    caller: Caller, commands: list[str], phase: CheckPhase, turns: Turns | None
) -> dict[str, CommandRun]:
    answers = caller.history.answers
    checks = [Check(command, caller.environment, answers) for command in dict.fromkeys(commands)]
    return {run.command: run for run in run_checks(checks, phase, turns)}


class _WorkExamination:
    def __init__(self, caller: Caller, task: Task, work: Work) -> None:
        self._caller = caller
        self._task = task
        self._work = work
        self._policy = policy_for(task, caller.settings)
        self._tracker = work.tracker

    def judge(self, report: Result | None, commands: list[str]) -> Judgement:
        work, caller = self._work, self._caller
        facts = self._facts_of_the_tree(report)
        # On a branch the work is committed before the checks. In place, only once it is done.
        if work.checkout.branch and not facts.written_read_only:
            self._commit(facts)
        if work.agent_error:
            return judge(facts)
        for name in facts.tampered:
            caller.port.emit(Progress("warning", phrase("tampered", "en", detail=name)))
        turns = Turns(work.checkout.repository) if work.checkout.place.is_worktree else None
        facts.checks |= _run(caller, commands, "attempt", turns)
        if judge(facts).status == "done":  # A review costs money, so it comes last.
            self._review(facts)
        commits_now = self._policy.commits_in_place and not work.checkout.branch
        if commits_now and judge(facts).status == "done":
            self._commit(facts)
            if not work.trail.watched:
                facts.remarks.append(Objection("not_committed"))
        return judge(facts)

    def _facts_of_the_tree(self, report: Result | None) -> Facts:
        work, tracker = self._work, self._tracker
        changes = tracker.changes(work.trail)
        changed = changes.paths or []
        if work.is_remote and not changed:
            changes.paths = None
        facts = Facts(self._task, report, work.agent_error, work.was_cancelled, changes=changes)
        facts.must_change_a_file = self._policy.must_change_a_file
        facts.written_read_only = list(work.written_by_panel)
        if work.could_write and not self._policy.may_write:
            facts.written_read_only += changed
        if report:
            folders = [work.checkout.folder, *filter(None, [work.checkout.workspace])]
            absolute = [str(work.checkout.top / name) for name in changed]
            facts.missing = missing_outputs(report, folders, absolute)
        facts.wiped = self._wiped(report, changed)
        if work.checkout.branch or self._policy.commits_in_place:
            facts.links_out = tracker.links_out(work.trail)
        facts.not_redone = [name for name in work.trail.conflicts if name not in changed]
        facts.remarks += _remarks(work, changed)
        if not work.agent_error:
            facts.tampered = tracker.changes(Trail(work.tampered, list(work.tampered))).protected
        return facts

    def _wiped(self, report: Result | None, changed: list[str]) -> list[str]:
        """Others' work that is still gone, except files that the task names.

        The report can excuse only a file that was deleted.
        """
        told = self._work.task_text
        if report:
            told += " ".join(
                [report.summary, *(row.location or row.name for row in report.outputs)]
            )
        words = re.findall(r"[\w.-]+", self._work.task_text, re.ASCII)
        named = {word.rstrip(".") for word in [*words, *self._work.task_text.split()]}
        return [
            name
            for name, (_, left) in self._work.trail.wiped.items()
            if name in changed
            and name.rpartition("/")[2] not in named
            and (left or name.rpartition("/")[2] not in told)
        ]

    def _commit(self, facts: Facts) -> None:
        work, environment = self._work, self._caller.environment
        message = commit_message(work.checkout.repository, self._task, work.templates)
        if rejection := work.checkout.commit(environment, self._tracker, work.trail, message):
            facts.checks[rejection.command] = rejection

    def _review(self, facts: Facts) -> None:
        caller, work = self._caller, self._work
        reviewer = caller.settings.reviewer
        criteria = list(dict.fromkeys(c.text for c in self._task.criteria if not c.command))
        if not reviewer or not criteria:
            return
        changed = facts.changes.paths or []
        inputs = [entry.path for entry in self._task.inputs]
        inputs += [str(work.checkout.top / name) for name in changed]
        reviewers_trail = Trail()
        if not caller.enforces_read_only(reviewer):
            self._tracker.begin(reviewers_trail)
        facts.findings, facts.review_problem = review(
            replace(caller, brief=replace(caller.brief, inputs=inputs)),
            work.templates,
            criteria,
            task_text=work.task_text,
            summary=facts.report.summary if facts.report else "",
            changed=changed,
        )
        facts.written_read_only += self._tracker.end(reviewers_trail)


def _remarks(work: Work, changed: list[str]) -> list[Objection]:
    """What the guardian should know of the changed files, though it is no fault."""
    finals = work.trail.finals
    lists = {"unstored": [name for name in changed if finals.get(name, "").startswith("unstored")]}
    if work.checkout.branch:
        lists = {
            "ignored": work.trail.ignored_made,
            "submodule": [name for name in changed if finals.get(name, "").startswith(SUBMODULE)],
        }
    return [naming(code, paths) for code, paths in lists.items() if paths]
