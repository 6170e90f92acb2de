"""The merge queue: merge a task's branch, check the merged tree, and only then land it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from layered.agents.caller import Caller
from layered.checkout.worktree import Worktree
from layered.checks.commands import run_check
from layered.contracts.markdown.text import clip, code, fence, shorten
from layered.contracts.wire import Progress, Question, Stopped
from layered.dispatch import local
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
        variables = {"LAYERED_TASK_ID": entry.id, **local.variables(ws), **self._tree.variables()}
        answers = requests.answers(ws, entry)
        caller = Caller(
            ws.settings, self._tree.folder, port, self._supervisor, variables, answers=answers
        )
        try:
            while not self._try(lane, entry, verdict.commit, caller):
                port.emit(Progress("info", "the branch moved meanwhile; merging again"))
        except GitError as error:
            requests.ask(
                ws, entry.id, Question.pause("git", shorten(error.problem, 400), "mend that")
            )
        except Stopped:
            pass  # The verdict stays, and the next look takes it up again.
        if entry.status == "done":
            self._sweeper.submit(Worktree(ws, entry.id).remove)

    def _try(self, lane: int, entry: Entry, commit: str, caller: Caller) -> bool:
        ws, tree, top = self._ws, self._tree, self._tree.top
        gathering = worktrees.gathered(top, entry.onto)
        tip = gathering or worktrees.resolve(top, worktrees.ref_of(entry.onto)) or ""
        if not tree.make(tip):
            worktrees.reset(tree.path, tip)
        if conflicts := worktrees.merge(tree.path, commit, f"Merge {entry.id}: {entry.title}"):
            git(tree.path, "merge", "--abort")
            self._fail(lane, entry, "conflict", ", ".join(map(code, conflicts[:20])), "")
            return True
        merged = worktrees.resolve(tree.path, "HEAD") or ""
        if merged == tip:  # Nothing to land, or it landed just before a crash.
            lanes.settle(ws, lane, landed=(entry.base, commit))
            return True
        tree.set_up(caller)
        for command in self._checks(entry):
            if not (run := run_check(caller, command)).passed:
                self._fail(lane, entry, "red_merge", code(command), fence(clip(run.output, 8000)))
                return True
        # Under the lock, so that a cancel comes either before the landing or after the settling.
        with ws.commit():
            if reason := caller.port.cancelled():
                raise Stopped(reason)
            if not gathering and worktrees.resolve(top, worktrees.ref_of(entry.onto)) != tip:
                return False
            if not self._fast_forward(merged, entry.onto):
                integration = worktrees.integration_of(entry.onto)
                git(top, "update-ref", worktrees.ref_of(integration), merged)
                caller.port.emit(
                    Progress("warning", f"your checkout is in the way; it is on {integration}")
                )
            lanes.settle(ws, lane, landed=(tip, merged))
        return True

    def _fast_forward(self, merged: str, branch: str | None) -> bool:
        top, lock = self._tree.top, tree_lock(self._ws.project)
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
        ws = self._ws
        allowed = records.read(ws, entry.id).options.attempts or ws.settings.attempts
        lanes.fail_landing(ws, lane, reason, detail, output, again=entry.has_attempt_left(allowed))
