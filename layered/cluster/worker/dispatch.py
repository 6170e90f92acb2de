"""One dispatch, on a worker: fetch the code, have the core do the task, and push what it made."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from layered.checkout.changes import Trail
from layered.checkout.worktree import Worktree, worktrees_folder
from layered.cluster.messages import Order, Outcome
from layered.cluster.worker.port import WorkerPort
from layered.cluster.worker.stand_in import StandInWorkspace
from layered.contracts.reader import parse_task
from layered.contracts.stops import Stopped, sentence
from layered.contracts.templates import Templates, shipped
from layered.dispatch.losses import pause_for
from layered.errors import LayeredError
from layered.git.remote import Remote
from layered.git.repository import GitError
from layered.settings.schema import AgentSettings, Settings
from layered.store.workspace import Configuration, Workspace
from layered.system.disk import digest
from layered.system.process import Supervisor
from layered.tactical import core, prepare


@dataclass
class WorkerContext:
    """What the dispatches of one worker share."""

    ws: Workspace
    top: Path
    remote: Remote
    agents: dict[str, AgentSettings]  # Those that can run here.
    supervisor: Supervisor
    in_use: set[str] = field(default_factory=set)
    changed: threading.Condition = field(default_factory=threading.Condition)

    @contextmanager
    def alone_in(self, name: str) -> Iterator[None]:
        """Wait for sole use of a worktree: an earlier dispatch may still be clearing it."""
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
        self._context = context
        self._order = order
        self._port = port
        own = context.ws
        templates = Templates(order.templates) if order.templates else shipped()
        settings = settings_for(order.settings, own.settings, context.agents)
        configuration = Configuration(b"", settings, context.top / order.project, templates)
        self._ws = Workspace(own.root, configuration)
        # The same for each dispatch of a task: an agent finds its conversation by the folder.
        self._name = f"worker-{digest(order.branch.rpartition('/')[0].encode())[:12]}"
        self._stand_in_root = worktrees_folder(self._ws) / f"{self._name}.workspace"
        self._tree = Worktree(
            self._ws,
            self._name,
            branch=order.assignment.branch,
            workspace=self._stand_in_root,
            workspace_in_project=context.top / order.workspace if order.workspace else None,
        )
        self._has_begun = False

    def run(self) -> Outcome:
        order, port = self._order, self._port
        with (
            self._context.alone_in(self._name),
            closing(StandInWorkspace(self._stand_in_root, order, port)) as stand_in,
        ):
            outcome = Outcome()
            with self._guarding(outcome), _forwarding(stand_in, port):
                self._work(outcome)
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
            outcome.stop_code = stopped.code
        except (LayeredError, OSError) as error:
            named = parse_task(self._order.assignment.text).document.agent
            failure = error if isinstance(error, LayeredError) else LayeredError(str(error))
            self._port.offer(pause_for(failure, named or self._ws.settings.default_agent or ""))
            outcome.result = None
            outcome.stopped = sentence("worker_failed")
            outcome.stop_code = "worker_failed"

    def _work(self, outcome: Outcome) -> None:
        ws = self._ws
        order = self._order
        tree = self._tree
        self._context.remote.fetch(order.refs)
        if tree.exists:
            tree.remove()
        tree.prepare(order.start, detached=True)
        environment = tree.environment(
            ws.settings,
            self._port,
            self._context.supervisor,
            order.assignment.task_id,
            order.assignment.next_attempt,
        )
        assignment = prepare.move_in(
            tree,
            order.assignment,
            environment,
            ws.templates,
            base=order.base,
            landing_failure=order.landing_failure,
            is_new=True,
        )
        self._has_begun = True
        outcome.result = core.execute(assignment, tree, environment, ws.templates)

    def _push(self, outcome: Outcome) -> None:
        """Push the work. Unless it is to land as it is, what is uncommitted travels too."""
        order, tree = self._order, self._tree
        if tree.branch:
            is_done = outcome.result and outcome.result.status == "done"
            try:
                commit = tree.head() if is_done else tree.shelve(self._saved_trail())
                self._context.remote.push({order.branch: commit})
            except GitError as error:
                kept = tree.set_aside(f"kept-{self._name}-{order.assignment.dispatch}")
                raise GitError(f"its work stays there, in {kept}: {error.problem}") from error
            outcome.commit = commit
        outcome.progress = self._port.progress

    def _saved_trail(self) -> Trail:
        saved = self._port.progress.get("trail.json")
        return msgspec.json.decode(saved, type=Trail) if saved else self._order.assignment.trail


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
