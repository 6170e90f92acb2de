"""One dispatch, on a worker: fetch the code, have the core do the task, and push what it made."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from layered.agents.caller import Caller
from layered.checkout.changes import ChangeTracker
from layered.checkout.committing import stage
from layered.checkout.worktree import Worktree
from layered.cluster.messages import Order, Outcome
from layered.cluster.worker.port import WorkerPort
from layered.cluster.worker.stand_in import StandInWorkspace
from layered.contracts.markdown.text import shorten
from layered.contracts.reader import parse_task
from layered.contracts.wire import Question, Stopped
from layered.dispatch import local
from layered.errors import LayeredError
from layered.git import status, worktrees
from layered.git.remote import Remote
from layered.git.repository import GitError, git
from layered.settings.schema import AgentSettings, Settings
from layered.store.workspace import Workspace
from layered.system.disk import digest
from layered.system.process import Supervisor
from layered.tactical import core, prepare


@dataclass
class WorkerContext:
    """What the shifts of one worker share."""

    ws: Workspace
    top: Path
    remote: Remote
    agents: dict[str, AgentSettings]  # Those that can run here.
    supervisor: Supervisor
    in_use: set[str] = field(default_factory=set)
    changed: threading.Condition = field(default_factory=threading.Condition)

    @contextmanager
    def alone_in(self, name: str) -> Iterator[None]:
        """An earlier dispatch of the task may still be clearing its tree."""
        with self.changed:
            self.changed.wait_for(lambda: name not in self.in_use)
            self.in_use.add(name)
        try:
            yield
        finally:
            with self.changed:
                self.in_use.remove(name)
                self.changed.notify_all()


def settings_for(rules: Settings, own: Settings, agents: dict[str, AgentSettings]) -> Settings:
    """The strategist's rules, with this machine's programs and logins."""
    merged = {}
    for name, agent in agents.items():
        if theirs := rules.agents.get(name):
            agent = msgspec.structs.replace(
                agent,
                model=theirs.model or agent.model,
                perspective=theirs.perspective or agent.perspective,
                permissions="deny" if agent.permissions == "deny" else theirs.permissions,
            )
        merged[name] = agent
    return msgspec.structs.replace(
        rules,
        agents=merged,
        agent=rules.default_agent or (own.agent if own.agent in merged else None),
        panel=rules.panel or list(rules.agents),
        fallback=rules.fallback if rules.fallback in merged else None,
        cluster=own.cluster,
    )


class WorkerDispatch:
    def __init__(self, context: WorkerContext, order: Order, port: WorkerPort) -> None:
        self._context, self._order, self._port = context, order, port
        self._ws = ws = Workspace(context.ws.root)
        ws.settings = settings_for(order.settings, context.ws.settings, context.agents)
        ws.project, ws.overrides = context.top / order.project, order.templates
        if not order.templates and not context.ws.overrides:
            ws.templates = context.ws.templates
        # The same for each dispatch of a task: an agent finds its conversation by the folder.
        self._name = f"worker-{digest(order.branch.rpartition('/')[0].encode())[:12]}"
        self._tree = Worktree(ws, self._name)
        self._has_begun = False

    def run(self) -> Outcome:
        order, port = self._order, self._port
        stand_in_root = self._tree.path.with_name(f"{self._name}.desk")
        with (
            self._context.alone_in(self._name),
            closing(StandInWorkspace(stand_in_root, order, port)) as stand_in,
        ):
            outcome = Outcome()
            with self._guarding(outcome), _forwarding(stand_in, port):
                self._work(stand_in, outcome)
            if self._has_begun and not port.is_lost:
                with self._guarding(outcome):
                    self._push(outcome)
            with suppress(LayeredError, OSError):
                outcome.discussions = stand_in.hand_in()
            port.conclude(outcome)
            self._tree.remove()
        return outcome

    @contextmanager
    def _guarding(self, outcome: Outcome) -> Iterator[None]:
        try:
            yield
        except Stopped as stopped:
            outcome.stopped = str(stopped)
        except (LayeredError, OSError) as error:
            cause = shorten(error.problem if isinstance(error, LayeredError) else str(error), 400)
            agent = parse_task(self._order.assignment.text).document.agent
            pause = Question.pause(
                agent or self._ws.settings.default_agent or "", cause, "mend that"
            )
            self._port.offer(pause)
            outcome.result, outcome.stopped = None, "its worker failed"

    def _work(self, stand_in: StandInWorkspace, outcome: Outcome) -> None:
        context, ws, order, tree = self._context, self._ws, self._order, self._tree
        assignment, port = order.assignment, self._port
        context.remote.fetch(order.refs)
        if tree.exists:
            tree.remove()
        tree.make(order.start)
        if order.start != order.base:
            worktrees.unshelve(tree.path)
        assignment.workspace, assignment.variables = (
            str(stand_in.ws.root),
            local.variables(stand_in.ws),
        )
        assignment.twin = order.workspace and str(tree.path / order.workspace)
        caller = Caller(ws.settings, tree.folder, port, context.supervisor)
        prepare.move_in(
            ws, tree, assignment, caller, order.base, order.landing_failure, is_new=True
        )
        self._has_begun = True
        outcome.result = core.execute(
            assignment,
            tree.folder,
            port,
            settings=ws.settings,
            templates=ws.templates,
            supervisor=context.supervisor,
        )

    def _push(self, outcome: Outcome) -> None:
        order, path = self._order, self._tree.path
        if order.assignment.branch:
            try:
                commit = self._commit(
                    is_done=bool(outcome.result and outcome.result.status == "done")
                )
                self._context.remote.push({order.branch: commit})
            except GitError as error:
                kept = path.with_name(f"kept-{self._name}-{order.assignment.dispatch}")
                git(self._context.top, "worktree", "move", str(path), str(kept))
                raise GitError(f"its work stays there, in {kept}: {error.problem}") from error
            outcome.commit = commit
        outcome.progress = self._port.progress

    def _commit(self, *, is_done: bool) -> str:
        """What the agent left uncommitted travels too, unless the work is to land as it is."""
        assignment, path = self._order.assignment, self._tree.path
        if is_done:
            return git(path, "rev-parse", "HEAD").decode().strip()
        tree, dirty = ChangeTracker(self._tree.folder, None, []), status.uncommitted(path)[1]
        tree.twin = Path(assignment.twin) if assignment.twin else None
        changed = tree.committable(tree.changes(assignment.trail))
        stage(path, [name for name in changed if name in dirty])
        return worktrees.shelve(path)


@contextmanager
def _forwarding(stand_in: StandInWorkspace, port: WorkerPort) -> Iterator[None]:
    done = threading.Event()

    def forward() -> None:
        while not done.wait(0.25):
            stand_in.forward()
            port.flush_if_due()

    thread = threading.Thread(target=forward, name="forward")
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
