"""Checks and examines the project for a goal: before any work, and when the planner says met."""

from dataclasses import replace
from functools import partial
from typing import Literal

from layered.agents.caller import Caller
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checks.attempt import Judgement
from layered.checks.change import Change
from layered.checks.commands import checks_for
from layered.checks.exam import showing
from layered.checks.exam.marking import Marked
from layered.checks.exam.sitting import sit
from layered.checks.gate import Gate
from layered.checks.gather import of_checks
from layered.checks.policy import Policy
from layered.checks.proof.runs import Baseline
from layered.checks.results import in_words
from layered.checks.verdict import Verdict, all_hold
from layered.contracts.encoding import decode
from layered.contracts.markdown.text import clip
from layered.contracts.models import Result, Task
from layered.contracts.units import spoken
from layered.dispatch import local
from layered.dispatch.losses import judge_or_pause
from layered.environment import CommandRun
from layered.messages import _
from layered.state.entries import Goal
from layered.store import exams, records
from layered.store.workspace import Workspace

_OUTPUT_FILE = "plans/final-{attempt}-check-{number}.md"


def judge(
    ws: Workspace, goal: Goal, caller: Caller, tree: Checkout, report: Result | None
) -> tuple[Judgement, str]:
    """Run the final checks and, given the planner's report, the exam.

    Also returns the tree that they saw, if git has it.
    """
    settings = ws.settings.checks
    task = records.read(ws, goal.task) if goal.task else Task(language=ws.language)
    must_pass = [*task.commands, *([] if goal.task else settings.final)]
    checks = checks_for(caller.environment, must_pass, settings.always, caller.history.answers)
    checks = [c if c.command in goal.red_at_start else replace(c, must_pass=True) for c in checks]
    examination: Literal["tests"] | None = "tests" if ws.settings.examines else None
    with local.trials(ws) as trials:
        with local.holding_tree(ws, caller.port, caller.environment.supervisor, shared=False):
            now = tree.tracker().snapshot()
            work = Work(Version(goal.first_tree), Version(now.tree), now.head, goal.surveyed_at)
            is_seen = bool(goal.first_tree and now.tree)
            baseline = Baseline(work, trials, is_like_scratch=tree.place.is_worktree)
            before = baseline if is_seen and settings.proof != "off" else None
            gate = Gate(tree, [checks], before, _OUTPUT_FILE, asks_about_timeouts=True)
            evidence = gate.run()
        text = goal.text
        if goal.task:
            text = decode(records.judged_text(ws, ws.entry(goal.task))).text
        policy = Policy(task, ws.settings)
        policy.examination, policy.is_compared = examination, False
        change = Change(
            task=task,
            text="\n\n".join([text, *ws.ledger.choices_for(goal)]),
            policy=policy,
            said=goal.told,
            is_goal=True,
            checkout=tree,
            worker=ws.settings.default_agent,
            report=report,
            work=work if is_seen else None,
            fingerprint=now.tree or now.sizes,
            paper=exams.sealed(ws, goal.task),
            attempts_before=len(goal.answers),
            caller=caller,
            templates=ws.templates,
            trials=trials,
        )
        findings = of_checks(evidence)
        findings += sit(change, findings) if report and all_hold(findings) else []
    for check in (check for check in checks if not report and check.command in settings.always):
        run = evidence.runs[check.command]
        is_whole = run.outcomes and run.outcomes.is_whole
        if not run.passed and run.fault != "no_tests" and not is_whole:
            check.warn_of(run)
    return Judgement(change, judge_or_pause(findings)), now.tree


def held_against(ws: Workspace, verdict: Verdict) -> list[str]:
    """What to tell the planner of the checks that failed, and of the exam."""
    found = [f"{told(run)}\n{clip(run.output, 3000)}" for run in verdict.failed_checks]
    others = (one for one in verdict.against if one.code != "check_failed")
    found += [in_words(one, ws.language) for one in others]
    may_dispute = not verdict.paper.disputes
    render = partial(ws.templates.render, "parts/exam-failures", language="en")
    shown = showing.shown_to_worker(verdict.paper, verdict.evidence(Marked))
    return found + [render(shown=[one], may_dispute=may_dispute).strip() for one in shown]


def told(run: CommandRun) -> str:
    return _(
        "`{command}` {outcome}, in {duration_s}",
        command=run.command,
        outcome=_("passes") if run.passed else _("fails"),
        duration_s=spoken(run.duration_s),
    )
