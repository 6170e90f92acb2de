"""One dispatch, on a worker: fetch the code, have the core do the task, and push what it made."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field

import msgspec

from layered.checkout.commits.message import commit_message
from layered.checkout.worktrees.pool import TreePool
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checkout.worktrees.task_tree import TaskTree
from layered.checkout.worktrees.worktree import worktrees_folder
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
from layered.messages import N_, _
from layered.sandbox import backend
from layered.settings.schema import AgentSettings, Settings
from layered.store.control import Control
from layered.store.workspace import Workspace
from layered.system.disk import digest
from layered.system.process import Supervisor
from layered.tactical import core, prepare


@dataclass
class WorkerContext:
    """What the dispatches of one worker share."""

    ws: Workspace
    remote: Remote
    agents: dict[str, AgentSettings]  # Those that can run here.
    supervisor: Supervisor
    # By worktree. An earlier dispatch of the same task may still be clearing it.
    locks: dict[str, threading.Lock] = field(default_factory=dict)


def settings_for(rules: Settings, own: Settings, agents: dict[str, AgentSettings]) -> Settings:
    """The strategist's rules, with this machine's programs and logins."""
    merged = {}
    for name, agent in agents.items():
        if theirs := rules.agents.get(name):
            is_strict = agent.permissions in ("deny", "sandbox")
            agent = msgspec.structs.replace(
                agent,
                model=theirs.model or agent.model,
                perspective=theirs.perspective or agent.perspective,
                permissions=agent.permissions if is_strict else theirs.permissions,
            )
        merged[name] = agent
    return msgspec.structs.replace(
        rules,
        agents=merged,
        agent=rules.default_agent or (own.agent if own.agent in merged else None),
        panel=rules.panel or list(rules.agents),
        fallback=rules.fallback if rules.fallback in merged else None,
        cluster=own.cluster,
        sandbox=own.sandbox,
    )


class WorkerDispatch:
    def __init__(self, context: WorkerContext, order: Order, port: WorkerPort) -> None:
        self._context = context
        self._order = order
        self._port = port
        own = context.ws
        templates = Templates(order.templates) if order.templates else shipped()
        settings = settings_for(order.settings, own.settings, context.agents)
        project = own.top / order.project
        self._ws = Workspace(own.root).configured(b"", settings, project, templates)
        # The same for each dispatch of a task, so that it gets the same tree if that is free.
        self._name = f"worker-{digest(order.branch.rpartition('/')[0].encode())[:12]}"
        self._stand_in_root = worktrees_folder(self._ws) / f"{self._name}.workspace"
        self._pool = TreePool(self._ws)
        self._has_begun = False

    def run(self) -> Outcome:
        order, port = self._order, self._port
        with (
            self._context.locks.setdefault(self._name, threading.Lock()),
            closing(StandInWorkspace(self._stand_in_root, order, port)) as stand_in,
        ):
            lease = self._pool.take(self._name)
            tree = TaskTree(self._ws, lease.name, order.assignment.branch, self._stand_in_root)
            outcome = Outcome()
            with self._guarding(outcome), ThreadPoolExecutor(1) as thread:
                working = thread.submit(self._work, tree, outcome)
                while wait([working], 0.25).not_done:
                    stand_in.forward()
                    port.flush_if_due()
                working.result()
            if self._has_begun and not port.is_lost:
                with self._guarding(outcome):
                    self._push(tree, outcome)
            with suppress(LayeredError, OSError):
                outcome.discussions = stand_in.hand_in()
            if self._pool.held_by(self._name):
                self._pool.give_back(lease)
            port.conclude(outcome)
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

    def _work(self, tree: TaskTree, outcome: Outcome) -> None:
        ws, order = self._ws, self._order
        assignment, trail = order.assignment, order.assignment.trail
        if order.needs_sandbox and not backend.confines_commands(ws.settings):
            why = backend.obstacle(ws.settings) or _("no agent there has it")
            fix = _('on the worker, install bubblewrap and set `permissions = "sandbox"`')
            raise LayeredError(
                _("a planner's commands need the worker's sandbox: {why}", why=why), fix=fix
            )
        if order.needs_closed_network and ws.settings.sandbox.hosts is None:
            fix = _("on the worker, set `network` under [sandbox]")
            raise LayeredError(_("the worker's network is open, and yours is closed"), fix=fix)
        Control(self._stand_in_root).grant(order.assignment.grants)
        self._context.remote.fetch(order.refs)
        environment = tree.environment(
            ws.settings,
            self._port,
            self._context.supervisor,
            assignment.task_id,
            assignment.next_attempt,
        )
        so_far = order.start if order.start != order.base else ""
        is_on_a_new_base = trail.base != order.base
        tree.start_from(order.base, so_far, trail, self._message(tree))
        tree.set_up(environment, has_work=bool(so_far))
        if order.landing_failure or (so_far and is_on_a_new_base):
            feedback = prepare.landing_feedback(ws.templates, trail, order.landing_failure)
            assignment = msgspec.structs.replace(assignment, landing_feedback=feedback)
        self._has_begun = True
        outcome.result = core.execute(assignment, tree, environment, ws.templates, ScratchTrees(ws))

    def _message(self, tree: TaskTree) -> str:
        assignment = self._order.assignment
        task = msgspec.structs.replace(parse_task(assignment.text).document, id=assignment.task_id)
        ws, account = self._ws, assignment.trail.account
        return commit_message(tree.repository, task, ws.templates, ws.settings, account)

    def _push(self, tree: TaskTree, outcome: Outcome) -> None:
        """Push the work, done or not. If that fails, the tree is kept for good."""
        order, trail = self._order, self._order.assignment.trail
        if tree.branch:
            try:
                if not outcome.result or outcome.result.status != "done":
                    tracker = tree.tracker()
                    tracker.end(trail)
                    tree.save(tracker, trail, self._message(tree))
                self._context.remote.push({order.branch: trail.commit})
            except GitError as error:
                self._pool.drop(tree.name)
                text = N_("its work stays there, in {top}: {problem}")
                raise GitError(_(text, top=tree.top, problem=error.problem)) from error
            outcome.commit = trail.commit
        outcome.progress = self._port.progress | {"trail.json": trail.encoded().decode()}
