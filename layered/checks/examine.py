"""Judges one attempt, whoever did the work and wherever."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePath

from layered.agents.caller import Caller
from layered.checkout.checkout import Checkout
from layered.checkout.commits.message import commit_message
from layered.checkout.tracking.changes import ChangeTracker
from layered.checkout.tracking.trail import Trail
from layered.checkout.tracking.work import Version, Work, base_tree, work_in
from layered.checks.agent_report import COMMIT, DISPUTE, claims_in, lines_labelled, missing_outputs
from layered.checks.attempt_record import attempt_record
from layered.checks.commands import checks_for
from layered.checks.diffs import diff_of
from layered.checks.edits import edits_in
from layered.checks.exam.examiner import examiners_for
from layered.checks.exam.sitting import Subject, sit
from layered.checks.gate import Occasion, gate
from layered.checks.pleas import Plea, plea_in
from layered.checks.policy import policy_for
from layered.checks.proof.comparison import Baseline
from layered.checks.proof.evidence import Doubt, Reach
from layered.checks.proof.owed import FirstTests
from layered.checks.proof.reading import require_own_tree
from layered.checks.proof.trials import Trials
from layered.checks.proof.versions import test_matcher
from layered.checks.remarks.reading import Reader
from layered.checks.review import review, reviewer_for
from layered.checks.verdict import Facts, Judgement, Objection, judge, naming, objections_to
from layered.checks.wording import evidence_of, listed
from layered.contracts.exam import Exam
from layered.contracts.markdown.text import shorten
from layered.contracts.models import ExceptionKind, Result, Task
from layered.contracts.phrases import phrase
from layered.contracts.templates import Templates
from layered.contracts.wire import Progress
from layered.environment import CommandRun, Environment
from layered.git.objects import SUBMODULE
from layered.messages import _, spoken_language

_OCCASION = Occasion(output_file="attempts/{attempt}/check-{number}.txt", asks_about_timeouts=True)
_NOT_FOUND = 127
_REFUTING = {"tests_weakened", "exam_failed"}


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What one attempt left behind, once its agent's processes are gone."""

    checkout: Checkout
    tracker: ChangeTracker
    trail: Trail
    trials: Trials
    task_text: str
    templates: Templates
    tampered: dict[str, str]  # Protected files that earlier tasks changed, as they were before.
    weakened: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # By earlier tasks.
    owed: Sequence[str] = ()  # Tests that earlier tasks wrote first.
    goal: str = ""  # That the task is a step towards.
    said: Sequence[str] = ()  # By the guardian, to the agent.
    exam: Exam = field(default_factory=Exam)  # As an earlier attempt left it.
    agent: str | None = None
    agent_error: str = ""
    was_cancelled: bool = False
    could_write: bool = False  # Nothing kept the agent from writing, whatever its task allows.
    is_remote: bool = False  # Then no change here does not mean that there was none.
    written_by_panel: Sequence[str] = ()
    can_be_reminded: bool = False  # Its worker is still there, to add a missing test.


def look_back(
    environment: Environment, task: Task, checkout: Checkout, trail: Trail, trials: Trials
) -> None:
    """Start the checks on the code as it was, to go on while the agent works."""
    policy = policy_for(task, environment.settings)
    checks = checks_for(environment, task.commands, policy.always)
    # With `serial` they would be in the way of the agent, which runs the tests too.
    if not policy.is_compared or environment.settings.checks.serial or not trail.before:
        return
    base = Version(base_tree(checkout.top, trail, trail.before.tree))
    names_the_checkout = any(str(checkout.repository) in check.command for check in checks)
    if not base.tree or names_the_checkout or all(trials.remembered(base, c) for c in checks):
        return

    def warn(ended: Future[CommandRun]) -> None:
        run = None if ended.exception() else ended.result()
        if run and run.code == _NOT_FOUND and "command not found" in run.output:
            said = shorten(run.output.strip().rpartition("\n")[2], 200)
            note = _("this check cannot run: {command}: {said}", command=run.command, said=said)
            environment.port.emit(Progress("warning", environment.clean(note)))

    for run in trials.start(base, checks, trail.head):
        run.add_done_callback(warn)


def examine(caller: Caller, task: Task, report: Result | None, attempt: Attempt) -> Judgement:
    """Hold an attempt's work against its task's policy, check it, review it and commit it."""
    environment = caller.environment
    if report:
        subject = next(iter(lines_labelled(COMMIT, report)), "")
        attempt.trail.account.hear(environment.attempt, report, subject.strip("`"))
    judgement = judge(_Examination(caller, task, attempt).facts(report))
    if report:
        codes = {objection.code for objection in judgement.objections}
        attempt.trail.account.reports[-1].is_refuted = bool(codes & _REFUTING)
    caller.port.emit(attempt_record(judgement, environment.attempt, environment.clean))
    return judgement


class _Examination:
    def __init__(self, caller: Caller, task: Task, attempt: Attempt) -> None:
        self._caller = caller
        self._task = task
        self._attempt = attempt
        self._policy = policy_for(task, caller.settings)
        self._tracker = attempt.tracker
        self._named = _words_of(attempt.task_text)
        is_test = test_matcher(attempt.checkout, self._policy.test_patterns)
        self._edits = cache(lambda work: edits_in(attempt.checkout.top, work, is_test))

    def facts(self, report: Result | None) -> Facts:
        """Gather the facts. Work that falls short is neither reviewed nor committed in place."""
        attempt, checkout = self._attempt, self._attempt.checkout
        commits_in_place = self._policy.commits_in_place and not checkout.branch
        # Hooks come before the checks. On a branch, so does the commit.
        rejection = None
        if checkout.branch and not attempt.written_by_panel:
            rejection = self._commit()
        elif commits_in_place and not attempt.agent_error:
            rejection = checkout.pre_commit(self._caller.environment, self._tracker, attempt.trail)
        facts = self._facts_of_the_tree(report)
        facts.checks |= {rejection.command: rejection} if rejection else {}
        if attempt.agent_error:
            return facts
        for name in facts.tampered:
            self._warn("tampered", name)
        self._check(facts)
        self._read(facts)
        facts.plea = self._plea(facts)
        if not objections_to(facts):
            self._have_it_judged(facts)
        self._heed_the_ruling(facts)
        if commits_in_place and not objections_to(facts):
            self._commit_in_place(facts)
        return facts

    def _warn(self, code: str, detail: str) -> None:
        note = phrase(code, spoken_language(), detail=detail)
        self._caller.port.emit(Progress("warning", self._caller.environment.clean(note)))

    def _baseline(self, facts: Facts) -> Baseline | None:
        attempt, policy, trail = self._attempt, self._policy, self._attempt.trail
        if not policy.is_compared or not (work := self._work(facts)):
            return None
        return Baseline(
            work,
            attempt.trials,
            "proof",
            is_like_scratch=attempt.checkout.place.is_worktree and not trail.ignored_made,
            may_change_tests=policy.may_change_tests,
            needs_proof=policy.needs_proof,
            named=_words_of(" ".join([self._task.title, self._task.goal, self._task.background])),
            inherited=attempt.weakened,
            edits=() if policy.writes_tests_first else self._edits(work),
            writes_tests_first=policy.writes_tests_first,
            owed=attempt.owed,
        )

    def _check(self, facts: Facts) -> None:
        caller, checkout, policy = self._caller, self._attempt.checkout, self._policy
        own, answers = self._task.commands, caller.history.answers
        checks = checks_for(caller.environment, own, policy.always, answers)
        baseline = self._baseline(facts) if checks else None
        evidence = gate(checkout, [checks], baseline, _OCCASION)
        require_own_tree(checkout, evidence)
        facts.checks |= evidence.runs
        facts.project_checks = [check.command for check in checks if not check.must_pass]
        if not policy.is_compared:
            return
        for one in [] if baseline else evidence.checks.values():
            one.unknown = Doubt("not_watched" if checkout.place.in_git else "no_git")
        self._attempt.trail.weakened = evidence.weakened_files
        if policy.writes_tests_first and baseline:
            facts.tests_first = FirstTests(evidence.owed)
        facts.evidence = evidence
        facts.needs_proof = policy.needs_proof

    def _read(self, facts: Facts) -> None:
        """Read the change for what must not land, and for remarks."""
        attempt, trail = self._attempt, self._attempt.trail
        if not self._policy.may_write or not (work := self._work(facts)):
            return
        reader = Reader(
            attempt.checkout.top,
            work,
            self._edits(work),
            self._caller.environment,
            "\n".join([attempt.task_text, *attempt.said]),
            self._task.language,
        )
        reach = facts.evidence.reach if facts.evidence else Reach()
        facts.must_not_land = reader.must_not_land()
        facts.remarks = reader.remarks(facts.checks.values(), reach)
        is_untested = any(remark.rule == "untested" for remark in facts.remarks)
        if is_untested and attempt.can_be_reminded and not trail.was_reminded:
            trail.was_reminded = True
            facts.unreached = [function.name for function in reach.unnoticed]

    def _plea(self, facts: Facts) -> Plea | None:
        """The worker's plea, if the work needs the exception that it asks for."""
        weakened = facts.evidence.weakened if facts.evidence else []
        if not facts.report or not (weakened or facts.is_unchanged):
            return None
        kind: ExceptionKind = "tests-change" if weakened else "no-change"
        if plea := plea_in(facts.report, kind, weakened, self._attempt.exam.rulings):
            plea.has_examiner = self._policy.is_examined
            plea.can_be_granted = not (facts.evidence and facts.evidence.were_red)
        return plea

    def _heed_the_ruling(self, facts: Facts) -> None:
        plea, evidence = facts.plea, facts.evidence
        if plea and facts.exam:
            plea.is_granted = facts.exam.rulings.get(plea.key)
        if evidence and plea and plea.stands and plea.is_granted:
            evidence.allow_changes()
            self._attempt.trail.weakened = {}
        elif evidence and evidence.weakened:
            self._warn("tests_weakened", listed(evidence.weakened))

    def _commit(self) -> CommandRun | None:
        attempt, checkout = self._attempt, self._attempt.checkout
        message = commit_message(
            checkout.repository, self._task, attempt.templates, attempt.trail.account
        )
        return checkout.commit(self._caller.environment, self._tracker, attempt.trail, message)

    def _commit_in_place(self, facts: Facts) -> None:
        trail = self._attempt.trail
        checked = dict(trail.finals)
        if rejection := self._commit():
            facts.checks[rejection.command] = rejection
        elif trail.finals != checked:  # A hook has amended the commit.
            self._check(facts)
        if left := self._attempt.checkout.left_in_submodules(self._tracker, trail):
            facts.notes.append(naming("in_submodule", left))
        if not trail.watched:
            facts.notes.append(Objection("not_committed"))

    def _facts_of_the_tree(self, report: Result | None) -> Facts:
        attempt, tracker = self._attempt, self._tracker
        changes = tracker.changes(attempt.trail)
        changed = changes.paths or []
        if attempt.is_remote and not changed:
            changes.paths = None
        facts = Facts(
            self._task, report, attempt.agent_error, attempt.was_cancelled, changes=changes
        )
        facts.account = attempt.trail.account
        facts.must_change_a_file = self._policy.must_change_a_file
        facts.is_as_it_was = attempt.trail.unchanged_since_redo
        facts.written_read_only = list(attempt.written_by_panel)
        if attempt.could_write and not self._policy.may_write:
            facts.written_read_only += changed
        if report:
            folders = [attempt.checkout.folder, *filter(None, [attempt.checkout.workspace])]
            absolute = [str(attempt.checkout.top / name) for name in changed]
            facts.missing = missing_outputs(report, folders, absolute)
        facts.wiped = self._wiped(report, changed)
        if attempt.checkout.branch or self._policy.commits_in_place:
            facts.links_out = tracker.links_out(attempt.trail)
            if taken := attempt.checkout.users_lines_in(tracker, attempt.trail):
                facts.notes.append(naming("users_lines", taken))
        facts.not_redone = [name for name in attempt.trail.conflicts if name not in changed]
        facts.notes += _notes(attempt, changed)
        if not attempt.agent_error:
            facts.tampered = tracker.changes(
                Trail(attempt.tampered, list(attempt.tampered))
            ).protected
        return facts

    def _wiped(self, report: Result | None, changed: list[str]) -> list[str]:
        """Others' work that is still gone, except files that the task names.

        The report can excuse only a file that was deleted.
        """
        told = self._attempt.task_text
        if report:
            told += " ".join(
                [report.summary, *(row.location or row.name for row in report.outputs)]
            )
        return [
            name
            for name, (_, left) in self._attempt.trail.wiped.items()
            if not {name, *map(str, PurePath(name).parents)}.isdisjoint(changed)
            and name.rpartition("/")[2] not in self._named
            and (left or name.rpartition("/")[2] not in told)
        ]

    def _have_it_judged(self, facts: Facts) -> None:
        """Have another model examine or review the work, where the settings ask for that."""
        attempt, changed = self._attempt, facts.changes.paths or []
        inputs = [entry.path for entry in self._task.inputs]
        inputs += [
            os.path.relpath(attempt.checkout.top / n, attempt.checkout.folder) for n in changed
        ]
        caller = replace(self._caller, brief=replace(self._caller.brief, inputs=inputs))
        context = {
            "goal": attempt.goal,
            "evidence": {c: evidence_of(facts.compared(c), "en") for c in facts.checks},
            "remarks": facts.remarks,
            "tests_changed": facts.evidence.changed if facts.evidence else [],
        }
        if self._policy.is_examined:
            self._examine(facts, caller, context)
        else:
            self._review(facts, caller, context)

    def _work(self, facts: Facts) -> Work | None:
        is_seen = facts.changes.paths is not None
        return work_in(self._attempt.checkout.top, self._attempt.trail) if is_seen else None

    @contextmanager
    def _reading_only(self, facts: Facts, agents: Sequence[str]) -> Iterator[None]:
        """Note what changes in the work's own tree, if an agent cannot be kept from writing."""
        trail = Trail()
        if not all(map(self._caller.enforces_read_only, agents)):
            self._tracker.begin(trail)
        yield
        facts.written_read_only += self._tracker.end(trail)

    def _examine(self, facts: Facts, caller: Caller, context: Mapping[str, object]) -> None:
        attempt, report = self._attempt, facts.report or Result()
        work = self._work(facts)
        facts.disputes = lines_labelled(DISPUTE, report)
        subject = Subject(
            text=attempt.task_text,
            said=attempt.said,
            checkout=attempt.checkout,
            work=work,
            fingerprint=work.result.tree if work else facts.changes.fingerprint,
            commands=list(facts.checks),
            worker=attempt.agent,
            claims=claims_in(report),
            disputes=facts.disputes,
            context={**context, "is_goal": False},
            may_test=not self._policy.writes_tests_first,
            plea=facts.plea,
        )
        in_place = [] if work else examiners_for(caller.settings, attempt.agent)
        with self._reading_only(facts, in_place):
            facts.exam = sit(caller, attempt.templates, attempt.trials.trees, subject, attempt.exam)
        facts.review_problem = facts.exam.problem

    def _review(self, facts: Facts, caller: Caller, context: Mapping[str, object]) -> None:
        attempt, always = self._attempt, self._policy.is_always_reviewed
        reviewer = reviewer_for(caller.settings, attempt.agent, always=always)
        criteria = list(dict.fromkeys(c.text for c in self._task.criteria if not c.command))
        if always:
            criteria.append(phrase("whole_change", self._task.language))
        if not reviewer or not criteria:
            return
        with self._reading_only(facts, [reviewer]):
            found = review(
                caller,
                attempt.templates,
                reviewer,
                criteria,
                task_text=attempt.task_text,
                summary=facts.report.summary if facts.report else "",
                changed=facts.changes.paths or [],
                constraints=self._task.constraints,
                diff=diff_of(attempt.checkout.top, self._work(facts)),
                **context,
            )
        facts.findings = found.findings
        facts.review_objections = found.objections
        facts.review_problem = found.problem


def _words_of(text: str) -> set[str]:
    """The words of a text, among them the name of each file that it mentions."""
    return {word.rstrip(".") for word in [*re.findall(r"[\w.-]+", text, re.ASCII), *text.split()]}


def _notes(attempt: Attempt, changed: list[str]) -> list[Objection]:
    """What the guardian should know of the changed files, though it is no fault."""
    finals = attempt.trail.finals
    lists = {"unstored": [name for name in changed if finals.get(name, "").startswith("unstored")]}
    if attempt.checkout.branch:
        lists = {
            "ignored": attempt.trail.ignored_made,
            "ignored_edited": [n for n in attempt.checkout.edited_copies() if n not in changed],
            "submodule": [name for name in changed if finals.get(name, "").startswith(SUBMODULE)],
        }
    return [naming(code, paths) for code, paths in lists.items() if paths]
