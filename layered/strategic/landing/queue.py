"""The merge queue: stack the tasks that wait, check the merged tree, and only then land them.

A batch that fails is halved until the task to blame stands alone.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace

import msgspec

from layered.checkout.commits import target
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checkout.worktrees.worktree import Worktree
from layered.checks.commands import Check, checks_for
from layered.checks.exam import marking
from layered.checks.exam.examiner import sealed
from layered.checks.exam.hall import Hall
from layered.checks.exam.showing import requirement, shown_to_worker
from layered.checks.gate import Gate
from layered.checks.gather import of_checks
from layered.checks.proof.owed import is_owed, red_in
from layered.checks.proof.runs import Baseline
from layered.contracts.markdown.text import clip, code, fence
from layered.contracts.stops import Stopped
from layered.contracts.wire import Port, Progress
from layered.dispatch import local, work
from layered.dispatch.losses import judge_or_pause, pause_all
from layered.dispatch.port import LanePort
from layered.environment import Environment
from layered.errors import SetupError
from layered.git import objects
from layered.git.repository import GitError, storable
from layered.messages import N_, _
from layered.state.entries import Entry
from layered.state.ledger import Ledger
from layered.state.retries import MOST_CONFLICTS
from layered.store import exams, records, requests, verdicts
from layered.store.workspace import Workspace
from layered.strategic.landing.stack import Stack
from layered.system import survivors
from layered.system.process import Supervisor

Failure = tuple[str, str]  # What failed, and what its agent is told of that.


def next_batch(ledger: Ledger) -> list[Entry]:
    """The tasks that can land now on the branch whose turn it is."""
    if not ledger.landing or ledger.is_paused():
        return []
    waiting = ledger.waiting_tasks()
    entries = [ledger.open[name] for name in ledger.landing if name not in waiting]
    return [entry for entry in entries if entry.onto == entries[0].onto]


def _landed_since(ledger: Ledger, seq: int) -> list[Entry]:
    ended = ledger.last_ended()
    if ended and ended[0].settled_seq > seq:
        ended = list(ledger.ended.values())
    return [entry for entry in ended if entry.landed and entry.settled_seq > seq]


def land_waiting(ws: Workspace, interrupted: Callable[[], bool], checks_at_once: int) -> None:
    """Land or send back the tasks that wait now."""
    survivors.end_all(ws.control.disk, "merge")
    # After a stop the verdicts stay, and the next look takes them up again.
    with closing(Supervisor(ws.control.disk, "merge")) as supervisor, suppress(Stopped):
        queue = _MergeQueue(ws, interrupted, checks_at_once, supervisor)
        try:
            if batch := next_batch(ws.refresh()):
                local.with_restarts(queue.port(batch[0]), lambda: queue.land(batch))
        except (GitError, SetupError) as error:
            pause_all(ws, error)


@dataclass(frozen=True, slots=True)
class _MergeQueue:
    ws: Workspace
    interrupted: Callable[[], bool]
    checks_at_once: int
    supervisor: Supervisor

    def port(self, entry: Entry) -> Port:
        with self.ws.commit(exclusive=False):
            return LanePort(self.ws, None, self.interrupted, entry.id, is_landing=True)

    def _environment(self, entry: Entry, tree: Worktree, host: Entry | None = None) -> Environment:
        """A task that has ended has no port, so its checks use that of a `host`."""
        port = self.port(host or entry)
        return tree.environment(self.ws.settings, port, self.supervisor, entry.id, entry.attempt)

    def land(self, batch: list[Entry]) -> None:
        self.ws.refresh()
        if not (batch := [entry for entry in batch if entry.phase == "landing"]):
            return
        tree = Worktree(self.ws, "_merge")
        stack = Stack(tree, target.tip_of(tree.repository, batch[0].onto))
        if not (stacked := [entry for entry in batch if self._stack(entry, stack)]):
            return
        with closing(tree):
            failure = self._check(stacked, stack) or self._examine(stacked, stack)
        if failure is None:
            self._advance(stacked, stack)
        elif len(stacked) == 1:
            self._send_back(stacked[0], "red_merge", *failure)
        else:
            half = len(stacked) // 2
            self.land(stacked[:half])
            self.land(stacked[half:])

    def _stack(self, entry: Entry, stack: Stack) -> bool:
        """Put a task's commit on the stack. Returns whether it is to be checked and landed."""
        ws, verdict, top, tip = self.ws, entry.verdict, stack.tree.repository, stack.tip
        assert verdict
        if entry.merged and objects.contains(top, tip.commit, entry.merged[1]):
            with ws.commit():  # It landed just before a crash.
                if entry.phase == "landing":
                    verdicts.settle(ws, entry, entry.merged)
            return False
        if not objects.exists(top, verdict.commit):
            self._send_back(entry, "work_lost", code(verdict.commit[:10]), "")
            return False
        commit = work.as_one_commit(ws, entry.id, verdict.commit, verdict.base, tip.commit)
        conflicts = stack.add(entry.id, commit, self._environment(entry, stack.tree))
        # A conflict with a task before it in the batch waits, since that one may yet fail.
        if conflicts and not stack.layers:
            names = ", ".join(code(storable(name)) for name in conflicts[:20])
            self._send_back(entry, "conflict", names, "")
        return not conflicts

    def _due(self, batch: list[Entry], stack: Stack) -> list[list[Check]]:
        """The checks of the batch, and of what landed since it began: it may break one of those.

        A task's checks are left out only if all of them have passed on this very tree.
        """
        ws, tree_id = self.ws, stack.tree_id
        with ws.commit(exclusive=False) as ledger:
            beside = _landed_since(ledger, min(entry.base_seq for entry in batch))
            answers = requests.answers(ws, ws.entry(batch[0].id))
        sequences = []
        passed: set[tuple[str, str]] = set()
        for entry in [*batch, *(one for one in beside if one.grounds.assurance != "accepted")]:
            own = records.read(ws, entry.id).commands
            environment = self._environment(entry, stack.tree, None if entry in batch else batch[0])
            checks = checks_for(environment, own, ws.settings.checks.always, answers)
            if entry not in batch or (entry.verdict and entry.verdict.owed):
                checks = [replace(check, must_pass=False) for check in checks]
            if entry in batch and entry.verdict and entry.verdict.checked_tree == tree_id:
                passed.update(check.key for check in checks)
            sequences.append(checks)
        return [one for one in sequences if any(check.key not in passed for check in one)]

    def _check(self, batch: list[Entry], stack: Stack) -> Failure | None:
        """The first check that fails on the stack through the fault of a task in it."""
        ws, tree, tip = self.ws, stack.tree, stack.tip

        def start_afresh() -> None:
            tree.reset_to(stack.head)
            tree.set_up(environment)

        environment = self._environment(batch[0], tree)
        if not (sequences := self._due(batch, stack)):
            return None
        stack.check_out()
        tree.check_out_submodules()
        if failed := tree.renew(environment):  # As when two migrations do not fit together.
            tree.reset_to(tip.commit)
            tree.set_up(environment)
            return code(failed.command), fence(clip(failed.output, 8000))
        change = Work(Version(tip.tree), Version(stack.tree_id), tip.commit)
        owed = [name for entry in batch if entry.verdict for name in entry.verdict.owed]
        owed += ws.ledger.owed_tests()
        with local.trials(ws) as trials:
            evidence = Gate(
                tree,
                sequences,
                Baseline(change, trials, is_like_scratch=True, owed=owed),
                "attempts/{attempt}/landing-check-{number}.txt",
                asks_about_timeouts=len(batch) == 1,  # In a batch it is not known who is to blame.
                at_once=1 if tree.has_state(ws.settings) else self.checks_at_once,  # One database.
                start_afresh=start_afresh,
            ).run()
        verdict = judge_or_pause(of_checks(evidence))
        for run in (run for run in evidence.runs.values() if run.is_excused):
            note = _("this check fails without the change too: {command}", command=run.command)
            if all(is_owed(name, owed) for name in red_in(run)):
                note = _("only tests that were written first fail: {command}", command=run.command)
            environment.port.emit(Progress("warning", environment.clean(note)))
        found = ((code(r.command), fence(clip(r.output, 8000))) for r in verdict.failed_checks)
        return next(found, None)

    def _examine(self, batch: list[Entry], stack: Stack) -> Failure | None:
        """Run each task's exam on the stack, unless it has passed on this very tree."""
        ws = self.ws
        for entry in batch:
            paper = exams.sealed(ws, entry.id)
            if paper.marks.tree in ("", stack.tree_id):
                continue
            environment = self._environment(entry, stack.tree)
            hall = Hall(sealed(environment, []), ScratchTrees(ws), stack.tip.commit)
            paper = marking.run_again(paper, hall, Version(stack.tree_id))
            if failed := [one for one in marking.marked(paper) if one.failing]:
                if len(batch) == 1:  # Otherwise another task may be to blame.
                    exams.seal(ws, entry.id, msgspec.json.encode(paper))
                values = {"shown": shown_to_worker(paper, failed), "may_dispute": False}
                told = ws.templates.render("parts/exam-failures", language="en", **values)
                return "; ".join(f"“{requirement(one.row, ws.language)}”" for one in failed), told
        return None

    def _advance(self, batch: list[Entry], stack: Stack) -> None:
        ws = self.ws
        ports = [self.port(entry) for entry in batch]
        # Under the lock, so that a cancel comes either before the landing or after the settling.
        with local.holding_tree(ws, ports[0], self.supervisor, shared=False), ws.commit():
            if stop := next(filter(None, (port.cancelled() for port in ports)), None):
                raise Stopped(stop)
            ws.record(*stack.layers)
            try:
                integration = target.advance(stack.tree.repository, stack.tip, stack.head)
            except target.BranchMoved:
                raise Stopped("branch_moved") from None
            for entry, port, layer in zip(batch, ports, stack.layers, strict=True):
                if integration:
                    text = N_("your checkout is in the way; it is on {integration}")
                    port.emit(Progress("warning", _(text, integration=integration)))
                verdicts.settle(ws, entry, (layer.before, layer.after))

    def _send_back(self, entry: Entry, reason: str, detail: str, output: str) -> None:
        used = exams.attempts_used(self.ws, entry)
        again = used < local.task_policy(self.ws, entry.id).attempts_in_all
        if reason == "conflict":
            again = entry.conflicts < MOST_CONFLICTS
        verdicts.fail_landing(self.ws, entry, reason, detail, output, again=again)
