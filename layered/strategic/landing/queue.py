"""The merge queue: stack the tasks that wait, check the merged tree, and only then land them.

A batch that fails is halved until the task to blame stands alone.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from layered.checkout.commits import target
from layered.checkout.commits.target import Tip
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checkout.worktrees.worktree import Worktree
from layered.checks.exam import marking
from layered.checks.exam.examiner import sealed
from layered.checks.exam.hall import Hall
from layered.checks.exam.showing import requirement, shown_to_worker
from layered.checks.gate import Gate, Occasion
from layered.checks.gather import of_checks
from layered.checks.next_step import History, next_step, pause_for
from layered.checks.proof.owed import is_owed, red_in
from layered.checks.proof.runs import Baseline
from layered.checks.proof.trials import Trials
from layered.checks.verdict import judge
from layered.contracts.markdown.text import clip, code, fence
from layered.contracts.stops import Stopped
from layered.contracts.wire import Port, Progress
from layered.dispatch import local, work
from layered.dispatch.losses import pause_all
from layered.dispatch.port import LanePort
from layered.environment import Environment
from layered.errors import SetupError
from layered.git import objects
from layered.git.repository import GitError, storable
from layered.messages import _
from layered.state.entries import Entry
from layered.state.ledger import Ledger
from layered.state.lines import Merged
from layered.state.retries import MOST_CONFLICTS
from layered.store import exams, verdicts
from layered.store.workspace import Workspace
from layered.strategic.landing.due import DueChecks
from layered.strategic.landing.stack import Stack
from layered.system import survivors
from layered.system.process import Supervisor

MERGE_TREE = "_merge"


@dataclass(frozen=True, slots=True)
class Failure:
    what: str
    for_the_agent: str


def next_batch(ledger: Ledger) -> list[Entry]:
    """The tasks that can land now on the branch whose turn it is."""
    if not ledger.landing or ledger.is_paused():
        return []
    waiting = ledger.waiting_tasks()
    entries = [ledger.open[name] for name in ledger.landing if name not in waiting]
    return [entry for entry in entries if entry.onto == entries[0].onto]


class MergeQueue:
    """One thread uses it. It runs up to `checks_at_once` checks side by side."""

    def __init__(self, ws: Workspace, interrupted: Callable[[], bool], checks_at_once: int) -> None:
        self._ws = ws
        self._interrupted = interrupted
        self._supervisor = Supervisor(ws.control.disk, "merge")
        self._due = DueChecks(ws)
        self._at_once = checks_at_once
        self._top = Worktree(ws, MERGE_TREE).repository
        self._signs: bool | None = None

    def close(self) -> None:
        self._supervisor.close()

    def land_waiting(self) -> None:
        """Land or send back the tasks that wait now."""
        ws = self._ws
        try:
            if self._signs is None:
                survivors.end_all(ws.control.disk, "merge")
                self._signs = objects.signs_commits(self._top)
            if batch := next_batch(ws.refresh()):
                self._due.forget()
                local.with_restarts(self._port(batch[0]), lambda: self._land(batch))
        except (GitError, SetupError) as error:
            self._signs = None  # The guardian may mend it by changing that.
            pause_all(ws, error)
        except Stopped:
            pass  # The verdicts stay, and the next look takes them up again.

    def _port(self, entry: Entry) -> Port:
        with self._ws.commit(exclusive=False):
            return LanePort(self._ws, None, self._interrupted, entry.id, is_landing=True)

    def _environment(self, entry: Entry, tree: Worktree) -> Environment:
        settings, port = self._ws.settings, self._port(entry)
        return tree.environment(settings, port, self._supervisor, entry.id, entry.attempt)

    def _land(self, batch: list[Entry]) -> None:
        self._ws.refresh()
        if not (batch := [entry for entry in batch if entry.phase == "landing"]):
            return
        tip = target.tip_of(self._top, batch[0].onto)
        tree = Worktree(self._ws, MERGE_TREE)
        stack = Stack(tree, tip, signs=bool(self._signs))
        stacked = [entry for entry in batch if self._stack(entry, stack, tip)]
        if not stacked:
            return
        failure = self._check(stacked, stack, tree, tip) or self._examine(stacked, stack, tree, tip)
        if failure is None:
            self._advance(stacked, stack, tip)
        elif len(stacked) == 1:
            self._send_back(stacked[0], "red_merge", failure.what, failure.for_the_agent)
        else:
            half = len(stacked) // 2
            self._land(stacked[:half])
            self._land(stacked[half:])

    def _stack(self, entry: Entry, stack: Stack, tip: Tip) -> bool:
        """Put a task's commit on the stack. Returns whether it is to be checked and landed."""
        ws, verdict = self._ws, entry.verdict
        assert verdict
        if entry.merged and objects.contains(self._top, tip.commit, entry.merged[1]):
            with ws.commit():  # It landed just before a crash.
                if entry.phase == "landing":
                    verdicts.settle(ws, entry, entry.merged)
            return False
        if not objects.exists(self._top, verdict.commit):
            self._send_back(entry, "work_lost", code(verdict.commit[:10]), "")
            return False
        commit = work.as_one_commit(ws, entry.id, verdict.commit, verdict.base, tip.commit)
        conflicts = stack.add(entry.id, commit, self._environment(entry, stack.tree))
        # A conflict with a task before it in the batch waits, since that one may yet fail.
        if conflicts and not stack.layers:
            names = ", ".join(code(storable(name)) for name in conflicts[:20])
            self._send_back(entry, "conflict", names, "")
        return not conflicts

    def _check(self, batch: list[Entry], stack: Stack, tree: Worktree, tip: Tip) -> Failure | None:
        """The first check that fails on the stack through the fault of a task in it."""
        ws = self._ws
        ports = {entry.id: self._port(entry) for entry in batch}

        def environment_for(entry: Entry) -> Environment:
            port = ports.get(entry.id, ports[batch[0].id])
            return tree.environment(ws.settings, port, self._supervisor, entry.id, entry.attempt)

        def start_afresh() -> None:
            tree.reset_to(stack.head)
            tree.set_up(environment)

        environment = environment_for(batch[0])
        if not (sequences := self._due.of(batch, stack.tree_id, environment_for)):
            return None
        stack.check_out()
        tree.check_out_submodules()
        tree.set_up(environment)
        occasion = Occasion(
            output_file="attempts/{attempt}/landing-check-{number}.txt",
            asks_about_timeouts=len(batch) == 1,  # In a batch it is not known who is to blame.
            at_once=self._at_once,
            start_afresh=start_afresh,
        )
        change = Work(Version(tip.tree), Version(stack.tree_id), tip.commit)
        owed = [name for entry in batch if entry.verdict for name in entry.verdict.owed]
        owed += ws.ledger.owed_tests()
        with closing(Trials(ScratchTrees(ws), ws.control.run_id())) as trials:
            baseline = Baseline(change, trials, is_like_scratch=True, owed=owed)
            evidence = Gate(tree, sequences, baseline, occasion).run()
        verdict = judge(of_checks(evidence))
        if next_step(verdict, History(attempts_left=1)) == "pause":
            raise pause_for(verdict)
        self._due.note(stack.tree_id, sequences, evidence)
        for run in (run for run in evidence.runs.values() if run.is_excused):
            note = _("this check fails without the change too: {command}", command=run.command)
            if all(is_owed(name, owed) for name in red_in(run)):
                note = _("only tests that were written first fail: {command}", command=run.command)
            environment.port.emit(Progress("warning", environment.clean(note)))
        found = (
            Failure(code(r.command), fence(clip(r.output, 8000))) for r in verdict.failed_checks
        )
        return next(found, None)

    def _examine(
        self, batch: list[Entry], stack: Stack, tree: Worktree, tip: Tip
    ) -> Failure | None:
        """Run each task's exam on the stack, unless it has passed on this very tree."""
        ws = self._ws
        for entry in batch:
            paper = exams.sealed(ws, entry.id)
            if paper.marks.tree in ("", stack.tree_id):
                continue
            environment = self._environment(entry, tree)
            hall = Hall(sealed(environment, []), ScratchTrees(ws), tip.commit)
            paper = replace(paper, marks=marking.run_again(paper, hall, Version(stack.tree_id)))
            if failed := [one for one in marking.marked(paper) if one.failing]:
                if len(batch) == 1:  # Otherwise another task may be to blame.
                    exams.seal(ws, entry.id, msgspec.json.encode(paper))
                values = {"shown": shown_to_worker(paper, failed), "may_dispute": False}
                told = ws.templates.render("parts/exam-failures", language="en", **values)
                return Failure(
                    "; ".join(f"“{requirement(one.row, ws.language)}”" for one in failed), told
                )
        return None

    def _advance(self, batch: list[Entry], stack: Stack, tip: Tip) -> None:
        ws = self._ws
        ports = [self._port(entry) for entry in batch]
        # Under the lock, so that a cancel comes either before the landing or after the settling.
        with local.holding_tree(ws, ports[0], self._supervisor, shared=False), ws.commit():
            if stop := next(filter(None, (port.cancelled() for port in ports)), None):
                raise Stopped(stop)
            ws.record(*(Merged(x.before, x.after, task=x.task_id) for x in stack.layers))
            try:
                integration = target.advance(self._top, tip, stack.head)
            except target.BranchMoved:
                raise Stopped("branch_moved") from None
            for entry, port, layer in zip(batch, ports, stack.layers, strict=True):
                if integration:
                    note = _(
                        "your checkout is in the way; it is on {integration}",
                        integration=integration,
                    )
                    port.emit(Progress("warning", note))
                verdicts.settle(ws, entry, (layer.before, layer.after))

    def _send_back(self, entry: Entry, reason: str, detail: str, output: str) -> None:
        again = (
            exams.attempts_used(self._ws, entry)
            < local.task_policy(self._ws, entry.id).attempts_in_all
        )
        if reason == "conflict":
            again = entry.conflicts < MOST_CONFLICTS
        verdicts.fail_landing(self._ws, entry, reason, detail, output, again=again)
