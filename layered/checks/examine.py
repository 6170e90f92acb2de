"""The one examination: gathers the facts for a verdict, whoever did the work and wherever."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from layered.agents.caller import Caller
from layered.checkout.checkout import Checkout
from layered.checkout.commits.message import commit_message
from layered.checkout.tracking.changes import ChangeTracker
from layered.checkout.tracking.trail import Trail
from layered.checks.agent_report import missing_outputs
from layered.checks.attempt_record import attempt_record
from layered.checks.commands import Check, CheckPhase, run_checks
from layered.checks.policy import policy_for
from layered.checks.proof.prover import Prover
from layered.checks.proof.versions import diff_of_task
from layered.checks.review import review, reviewer_for
from layered.checks.turns import Turns
from layered.checks.verdict import Facts, Judgement, Objection, judge, naming
from layered.checks.wording import evidence_of, listed
from layered.contracts.models import Result, Task
from layered.contracts.phrases import phrase
from layered.contracts.templates import Templates
from layered.contracts.wire import Progress
from layered.git.objects import SUBMODULE
from layered.messages import spoken_language


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one attempt left behind, once its agent's processes are gone."""

    checkout: Checkout
    tracker: ChangeTracker
    trail: Trail
    task_text: str
    templates: Templates
    tampered: dict[str, str]  # Protected files that earlier tasks changed, as they were before.
    prover: Prover | None = None
    weakened: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # By earlier tasks.
    goal: str = ""  # That the task is a step towards.
    agent: str | None = None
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
        judgement = _WorkExamination(caller, task, work).judge(report, commands)
        environment = caller.environment
        caller.port.emit(attempt_record(judgement, environment.attempt, environment.clean))
        return judgement
    runs = run_checks(_checks(caller, commands), phase)
    return judge(Facts(task, report, checks={run.command: run for run in runs}))


def _checks(caller: Caller, commands: list[str]) -> list[Check]:
    answers = caller.history.answers
    return [Check(command, caller.environment, answers) for command in dict.fromkeys(commands)]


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
            caller.port.emit(
                Progress("warning", phrase("tampered", spoken_language(), detail=name))
            )
        self._check(facts, commands)
        if judge(facts).status == "done":  # A review costs money, so it comes last.
            self._review(facts)
        commits_now = self._policy.commits_in_place and not work.checkout.branch
        if commits_now and judge(facts).status == "done":
            self._commit(facts)
            if not work.trail.watched:
                facts.remarks.append(Objection("not_committed"))
        return judge(facts)

    def _check(self, facts: Facts, commands: list[str]) -> None:
        work, policy = self._work, self._policy
        facts.project_checks = [c for c in dict.fromkeys(policy.always) if c not in commands]
        checks = _checks(self._caller, [*commands, *facts.project_checks])
        if not work.prover:
            turns = Turns(work.checkout.repository) if work.checkout.place.is_worktree else None
            facts.checks |= {run.command: run for run in run_checks(checks, "attempt", turns)}
            return
        is_seen = facts.changes.paths is not None
        evidence = work.prover.examine(checks, work.trail, work.weakened, is_seen=is_seen)
        if policy.may_change_tests:
            evidence.allow_changes()
        if evidence.weakened:
            note = phrase("tests_weakened", spoken_language(), detail=listed(evidence.weakened))
            self._caller.port.emit(Progress("warning", self._caller.environment.clean(note)))
        work.trail.weakened = evidence.weakened_files
        facts.checks |= {command: one.after for command, one in evidence.checks.items()}
        facts.evidence = evidence
        facts.needs_proof = policy.needs_proof

    def _facts_of_the_tree(self, report: Result | None) -> Facts:
        work, tracker = self._work, self._tracker
        changes = tracker.changes(work.trail)
        changed = changes.paths or []
        if work.is_remote and not changed:
            changes.paths = None
        facts = Facts(self._task, report, work.agent_error, work.was_cancelled, changes=changes)
        facts.must_change_a_file = self._policy.must_change_a_file
        facts.is_as_it_was = work.trail.ignores_the_guardian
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
        always = self._policy.is_always_reviewed
        reviewer = reviewer_for(caller.settings, work.agent, always=always)
        criteria = list(dict.fromkeys(c.text for c in self._task.criteria if not c.command))
        if always:
            criteria.append(phrase("whole_change", self._task.language))
        if not reviewer or not criteria:
            return
        changed = facts.changes.paths or []
        inputs = [entry.path for entry in self._task.inputs]
        inputs += [str(work.checkout.top / name) for name in changed]
        reviewers_trail = Trail()
        if not caller.enforces_read_only(reviewer):
            self._tracker.begin(reviewers_trail)
        found = review(
            replace(caller, brief=replace(caller.brief, inputs=inputs)),
            work.templates,
            reviewer,
            criteria,
            task_text=work.task_text,
            goal=work.goal,
            summary=facts.report.summary if facts.report else "",
            changed=changed,
            constraints=self._task.constraints,
            diff=diff_of_task(work.checkout.top, work.trail) if changed else "",
            evidence={
                command: evidence_of(facts.compared(command), "en") for command in facts.checks
            },
            tests_changed=facts.evidence.changed if facts.evidence else [],
        )
        facts.findings = found.findings
        facts.review_objections = found.objections
        facts.review_problem = found.problem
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
