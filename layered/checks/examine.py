"""The one examination: gathers the facts for a verdict, whoever did the work and wherever."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from layered.agents.caller import Caller
from layered.checkout.changes import ChangeTracker, Trail
from layered.checkout.checkout import Checkout
from layered.checks.commands import CheckPhase, run_checks
from layered.checks.policy import policy_for
from layered.checks.report import missing_outputs
from layered.checks.review import review
from layered.checks.verdict import Facts, Judgement, Objection, judge
from layered.contracts.models import Result, Task
from layered.contracts.phrases import phrase
from layered.contracts.templates import Templates
from layered.contracts.wire import Progress


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one attempt left behind, once its agent's processes are gone."""

    checkout: Checkout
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
    runs = run_checks(caller.environment, commands, phase, caller.history.answers)
    return judge(Facts(task, report, checks=runs))


class _WorkExamination:
    def __init__(self, caller: Caller, task: Task, work: Work) -> None:
        self._caller = caller
        self._task = task
        self._work = work
        self._policy = policy_for(task, caller.settings)
        self._tracker: ChangeTracker = work.checkout.tracker(self._policy.protect)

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
        facts.checks |= run_checks(caller.environment, commands, "attempt", caller.history.answers)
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
        if not work.agent_error:
            facts.tampered = tracker.changes(Trail(work.tampered, list(work.tampered))).protected
        return facts

    def _commit(self, facts: Facts) -> None:
        paths = self._tracker.committable(facts.changes)
        message = f"{self._task.title}\n\nTask: {self._task.id}"
        if paths and (
            rejection := self._work.checkout.commit(self._caller.environment, paths, message)
        ):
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
