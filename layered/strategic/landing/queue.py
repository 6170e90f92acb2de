"""The merge queue: merge a task's branch, check the merged tree, and only then land it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from layered.agents.caller import Caller
from layered.agents.turn import CallHistory
from layered.checkout.worktree import SetupError, Worktree
from layered.checks.examine import examine
from layered.contracts.markdown.text import clip, code, fence
from layered.contracts.stops import Stopped
from layered.contracts.wire import Progress
from layered.dispatch import local
from layered.dispatch.losses import pause_for
from layered.dispatch.port import LanePort
from layered.git import worktrees
from layered.git.repository import GitError, git
from layered.state.entries import Entry
from layered.store import lanes, records, requests
from layered.store.control import tree_lock
from layered.store.workspace import Workspace
from layered.system import survivors
from layered.system.process import Supervisor


class MergeQueue:
    """One thread uses it."""

    def __init__(self, ws: Workspace, interrupted: Callable[[], bool]) -> None:
        self._ws, self._interrupted = ws, interrupted
        self._tree = Worktree(ws, "_merge")
        self._sweeper = ThreadPoolExecutor(1)  # Deleting a tree holds up no other landing.
        self._supervisor = Supervisor(ws.control.disk, "merge")
        self._fresh = True
        self._commands: dict[str, list[str]] = {}  # From the last landing.

    def close(self) -> None:
        self._sweeper.shutdown()
        self._supervisor.close()

    def land(self, lane: int) -> None:
        ws = self._ws
        if not (verdict := ws.refresh().lane(lane).verdict):
            return
        if self._fresh:
            survivors.end_all(ws.control.disk, "merge")
            self._fresh = False
        entry, port = ws.entry(verdict.task), LanePort(ws, lane, self._interrupted)
        environment = self._tree.environment(
            ws.settings, port, self._supervisor, entry.id, entry.attempt
        )
        caller = Caller(environment, history=CallHistory(requests.answers(ws, entry)))
        try:
            local.with_restarts(port, lambda: self._try(lane, entry, verdict.commit, caller))
        except (GitError, SetupError) as error:
            requests.ask(ws, entry.id, pause_for(error, "git"))
        except Stopped:
            pass  # The verdict stays, and the next look takes it up again.
        if entry.status == "done":
            self._sweeper.submit(Worktree(ws, entry.id).remove)

    def _try(self, lane: int, entry: Entry, commit: str, caller: Caller) -> None:
        ws, tree, top = self._ws, self._tree, self._tree.repository
        gathering = worktrees.gathered(top, entry.onto)
        tip = gathering or worktrees.resolve(top, worktrees.ref_of(entry.onto)) or ""
        tree.reset_to(tip)
        if conflicts := tree.merge(commit, f"Merge {entry.id}: {entry.title}"):
            self._fail(lane, entry, "conflict", ", ".join(map(code, conflicts[:20])), "")
            return
        merged = tree.head()
        if merged == tip:  # Nothing to land, or it landed just before a crash.
            lanes.settle(ws, lane, landed=(entry.base, commit))
            return
        tree.set_up(caller.environment)
        task = records.read(ws, entry.id)
        judgement = examine(caller, task, "landing", also=self._checks(entry))
        for run in judgement.failed_checks:
            self._fail(lane, entry, "red_merge", code(run.command), fence(clip(run.output, 8000)))
            return
        # Under the lock, so that a cancel comes either before the landing or after the settling.
        with ws.commit():
            if reason := caller.port.cancelled():
                raise Stopped(reason)
            if not gathering and worktrees.resolve(top, worktrees.ref_of(entry.onto)) != tip:
                raise Stopped("branch_moved")
            if not self._fast_forward(merged, entry.onto):
                integration = worktrees.integration_of(entry.onto)
                git(top, "update-ref", worktrees.ref_of(integration), merged)
                caller.port.emit(
                    Progress("warning", f"your checkout is in the way; it is on {integration}")
                )
            lanes.settle(ws, lane, landed=(tip, merged))

    def _fast_forward(self, merged: str, branch: str | None) -> bool:
        top, lock = self._tree.repository, tree_lock(self._ws.project)
        if worktrees.current_branch(top) != branch or not lock.take(wait_s=0.2):
            return False
        try:
            return worktrees.fast_forward(top, merged)
        finally:
            lock.release()

    def _checks(self, entry: Entry) -> list[str]:
        """Its own, and those of what landed since it began: it may break one of them."""
        ledger = self._ws.ledger
        ended = ledger.last_ended()
        beside = [e.id for e in ended if e.landed and e.settled_seq > entry.began_seq]
        known = {name: self._commands[name] for name in beside if name in self._commands}
        self._commands = {
            name: known.get(name) or records.read(self._ws, name).commands
            for name in [entry.id, *beside]
        }
        return list(
            dict.fromkeys(command for found in self._commands.values() for command in found)
        )

    def _fail(self, lane: int, entry: Entry, reason: str, detail: str, output: str) -> None:
        left = local.task_policy(self._ws, entry.id).attempts_left(entry.attempts_used)
        lanes.fail_landing(self._ws, lane, reason, detail, output, again=left > 0)
