"""Checks and examines the project for a goal: before any work, and when the planner says met."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from layered.agents.caller import Caller
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checks.agent_report import DISPUTE, lines_labelled
from layered.checks.commands import checks_for
from layered.checks.exam import showing
from layered.checks.exam.sitting import Subject, sit
from layered.checks.gate import Occasion, gate
from layered.checks.proof.comparison import Baseline
from layered.checks.proof.trials import Trials
from layered.checks.verdict import Facts, Judgement, judge
from layered.checks.wording import evidence_of
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip
from layered.contracts.models import Result, Task
from layered.contracts.phrases import phrase
from layered.contracts.units import spoken
from layered.dispatch import local
from layered.environment import CommandRun
from layered.messages import _
from layered.state.entries import Goal
from layered.store import exams, records
from layered.store.workspace import Workspace
from layered.system.process import Supervisor

_OCCASION = Occasion(
    output_file="plans/final-{attempt}-check-{number}.md", asks_about_timeouts=True
)


@dataclass(frozen=True, slots=True)
class GoalGate:
    ws: Workspace
    goal: Goal
    supervisor: Supervisor
    open_tree: Callable[[], tuple[Caller, Checkout]]

    def judge(self, report: Result | None) -> tuple[Judgement, str]:
        """Run the final checks and, given the planner's report, the exam.

        Also returns the tree that they saw, if git has it.
        """
        ws, goal, settings = self.ws, self.goal, self.ws.settings.checks
        task = records.read(ws, goal.task) if goal.task else Task(language=ws.language)
        must_pass = [*task.commands, *([] if goal.task else settings.final)]
        if not must_pass and not settings.always and not ws.settings.examines:
            return judge(Facts(task, report)), ""
        caller, tree = self.open_tree()
        checks = checks_for(caller.environment, must_pass, settings.always, caller.history.answers)
        checks = [
            c if c.command in goal.red_at_start else replace(c, must_pass=True) for c in checks
        ]
        with (
            local.holding_tree(ws, caller.port, self.supervisor, shared=False),
            closing(Trials(ScratchTrees(ws), tree.repository)) as trials,
        ):
            now = tree.tracker().snapshot()
            work = Work(Version(goal.first_tree), Version(now.tree), now.head, goal.surveyed_at)
            is_seen = bool(goal.first_tree and now.tree)
            baseline = Baseline(work, trials, is_like_scratch=tree.place.is_worktree)
            is_compared = is_seen and settings.proof != "off"
            evidence = gate(tree, [checks], baseline if is_compared else None, _OCCASION)
        facts = Facts(task, report, checks=evidence.runs)
        if report and ws.settings.examines and not evidence.failures:
            facts.disputes = lines_labelled(DISPUTE, report)
            subject = Subject(
                text=decode(records.judged_text(ws, ws.entry(goal.task))).text
                if goal.task
                else goal.text,
                said=goal.told,
                checkout=tree,
                work=work if is_seen else None,
                fingerprint=now.tree or now.sizes,
                commands=list(evidence.runs),
                worker=ws.settings.default_agent,
                claims=report.summary,
                disputes=facts.disputes,
                context={
                    "is_goal": True,
                    "goal": "",
                    "evidence": {c: evidence_of(one, "en") for c, one in evidence.checks.items()},
                    "tests_changed": [],
                    "remarks": [],
                },
            )
            earlier = exams.sealed(ws, goal.task)
            facts.exam = sit(caller, ws.templates, ScratchTrees(ws), subject, earlier)
            facts.review_problem = facts.exam.problem
        return judge(facts), now.tree

    def held_against(self, judgement: Judgement) -> list[str]:
        """What to tell the planner of the checks that failed, and of the exam."""
        found = [f"{told(run)}\n{clip(run.output, 3000)}" for run in judgement.failed_checks]
        exam = judgement.facts.exam
        if exam and exam.problem:
            found.append(phrase("not_reviewed", self.ws.language, detail=exam.problem))
        elif exam and exam.has_failed:
            said = "; ".join(showing.failures(exam, self.ws.language))
            found.append(phrase("exam_failed", self.ws.language, detail=said))
            render = partial(self.ws.templates.render, "parts/exam-failures", language="en")
            found += [
                render(shown=[one], may_dispute=not exam.disputes).strip()
                for one in judgement.exam_shown
            ]
        return found


def told(run: CommandRun) -> str:
    return _(
        "`{command}` {outcome}, in {duration_s}",
        command=run.command,
        outcome=_("passes") if run.passed else _("fails"),
        duration_s=spoken(run.duration_s),
    )
