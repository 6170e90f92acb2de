"""One dispatch, on the strategist's machine: a worker's letters are put to the lane's port."""

import queue
import re
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec
from temporalio.client import WorkflowHandle
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from layered.cluster.coordinator.roster import Roster
from layered.cluster.coordinator.transfer import Transfer
from layered.cluster.link import RPC_TIMEOUT, Link
from layered.cluster.mailbox import Letter, Mailbox
from layered.cluster.messages import (
    Card,
    Down,
    News,
    Offer,
    Order,
    Outcome,
    Reservation,
    Withdrawal,
    redacted,
)
from layered.cluster.workflows import DISPATCH, QUEUE, UP, Ticket
from layered.contracts.exam import SEALED
from layered.contracts.markdown.text import shorten
from layered.contracts.stops import Stopped
from layered.contracts.wire import Answer, Artifact, Question
from layered.dispatch import local, trails
from layered.dispatch.losses import release_with_pause, write_off
from layered.dispatch.port import LanePort
from layered.errors import SetupError
from layered.git.repository import GitError
from layered.messages import _
from layered.secrets import cleaner_for
from layered.state.entries import Entry
from layered.state.lines import Placed, Restored
from layered.store import lanes, records
from layered.store.workspace import Workspace
from layered.tactical import prepare

_TICK_S = 0.4
_GIT_AGAIN_S = 5
_ARTIFACT = re.compile(rf"attempts/\d+/(evidence/)?[^/\0]+|proposed/[\w-]+\.md|{re.escape(SEALED)}")


@dataclass
class RelayContext:
    """What the relays of one run share."""

    ws: Workspace
    link: Link
    roster: Roster
    transfer: Transfer
    stopping_since: float | None = None
    troubles: dict[str, str] = field(default_factory=dict)  # By task.

    def workflow_of(self, entry: Entry, dispatch: int) -> str:
        """Return the ID of a dispatch's workflow.

        The ID has the start time, since a workspace that is made anew counts from 1 again.
        """
        return f"layered/{self.transfer.name}/{entry.id}/{dispatch}-{entry.started:.0f}"

    def is_out_of_patience(self) -> bool:
        """Whether a stopping run has waited long enough for its dispatches.

        A dispatch that has not ended by then is left for the next run to attach to.
        """
        patience_s = 20 if self.roster.is_reachable else 0
        return bool(self.stopping_since and time.monotonic() > self.stopping_since + patience_s)


class _Bookmark(msgspec.Struct):
    """How far the letters were dealt with. It is written afterwards, so none is ever skipped."""

    workflow: str = ""
    letters: int = 0
    requests: dict[int, str] = {}  # Those that are open, by the worker's numbers.
    answers: list[str] = []  # What the worker was told, and a new one would need again.
    landing_failure: str = msgspec.field(default="", name="rebuff")


class Relay:
    def __init__(self, context: RelayContext, lane: int) -> None:
        self._context = context
        self._ws = context.ws
        self._lane = lane
        with self._ws.commit(exclusive=False) as ledger:
            self._port = port = LanePort(context.ws, lane, lambda: bool(context.stopping_since))
            self._entry = ledger.open[port.task]
            self._worker = ledger.lane(lane).worker
        name = context.workflow_of(self._entry, port.dispatch)
        self._handle: WorkflowHandle[Any, Any] = context.link.client.get_workflow_handle(name)
        self._mark_path = f"relays/{lane}.json"
        mark = self._ws.control.disk.load(self._mark_path, _Bookmark)
        self._mark = mark if mark and mark.workflow == name else _Bookmark(name)
        self._told = News()

    def run(self, card: Card | None = None, text: bytes = b"") -> None:
        """Start a dispatch on a worker, and see it through.

        With no `card`, go on with one that an earlier run placed.
        """
        try:
            order = self._start(card, text) if card else None
            letters = queue.SimpleQueue[Letter | None]()
            with closing(Mailbox(self._context.link, self._handle, UP, letters.put)) as mailbox:
                if order:
                    news = News(resting=self._port.resting(), notes=self._port.notes())
                    mailbox.send(self._clean(news, order), self._port.cancelled)
                self._follow(mailbox, letters, is_fresh=order is not None)
        except (GitError, SetupError) as error:
            release_with_pause(self._ws, self._lane, error)
        except Stopped as stopped:
            with suppress(RPCError):
                self._context.link.start(self._handle.terminate(rpc_timeout=RPC_TIMEOUT)).result()
            lanes.release(self._ws, self._lane, stopped)

    def _clean(self, *messages: Down) -> Any:
        """The messages without secrets. A worker redacts its own output, at the source."""
        return redacted(messages, cleaner_for(self._ws.settings, self._ws.project))

    def _start(self, card: Card, text: bytes) -> Order:
        ws, link, port = self._ws, self._context.link, self._port
        self._worker = card.name
        with ws.commit(exclusive=False):
            assignment = prepare.assignment_for(ws, self._entry, text, port.dispatch)
        commands = [*records.read(ws, port.task).commands, *ws.settings.checks.always]
        commands += ws.settings.worktree.setup
        if cleaner_for(ws.settings, ws.project).secrets_in("\n".join(commands)):
            # With the secret redacted, it would be another check, and might pass.
            problem = _("a command of {task} holds a secret, which is not sent", task=port.task)
            fix = _("have it read a variable, and set that on each machine")
            raise SetupError(problem, fix=fix)
        order = self._context.transfer.send(self._entry, assignment)
        self._remember(assignment.answers)
        self._mark.landing_failure = order.landing_failure
        self._keep_mark(0)
        ws.record(Placed(card.name, task=port.task))
        start = partial(
            link.client.start_workflow,
            DISPATCH,
            Ticket(card.queue, float(ws.settings.cluster.lost_after)),
            id=self._handle.id,
            task_queue=QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        if not link.persist(start, port.cancelled):
            raise Stopped(port.cancelled() or "not_taken")
        return order

    def _follow(
        self, mailbox: Mailbox, letters: queue.SimpleQueue[Letter | None], *, is_fresh: bool
    ) -> None:
        heard = 0
        while not self._context.is_out_of_patience():
            try:
                letter = letters.get(timeout=_TICK_S)
            except queue.Empty:
                letter = []
            if letter is None:
                return self._lose(had_begun=bool(heard or self._mark.letters))
            if letter:
                heard += 1
            is_new = heard > self._mark.letters
            refusals = self._deal_with(letter) if is_new else {}
            if letter and isinstance(outcome := letter[-1], Outcome):
                self._keep_mark(heard)
                return self._conclude(outcome)
            news = self._news(refusals)
            if news.stop and is_fresh and not heard:
                raise Stopped(news.stop)  # No call was granted, so there is nothing to wait for.
            gives_up = self._context.is_out_of_patience
            if news != self._told and not mailbox.send(self._clean(news), gives_up):
                continue
            self._told = News(stop=news.stop, resting=news.resting, notes=news.notes)
            self._remember(filter(None, news.closed.values()))
            for number in news.closed:
                del self._mark.requests[number]
            if is_new or news.closed:
                self._keep_mark(heard)
        return None

    def _remember(self, answers: Iterable[Answer]) -> None:
        """Note the answers that a new worker would need. A permission held only once."""
        self._mark.answers += [a.request.id for a in answers if a.request.kind != "permission"]

    def _keep_mark(self, heard: int) -> None:
        self._mark.letters = max(heard, self._mark.letters)
        self._ws.control.disk.write(self._mark_path, msgspec.json.encode(self._mark))

    def _deal_with(self, letter: Letter) -> dict[int, str]:
        """Pass a letter to the lane's port. Returns each reservation's refusal, or ""."""
        port = self._port
        open_requests = self._mark.requests
        refusals = {}
        for message in letter:
            match message:
                case Offer():
                    open_requests[message.number] = port.offer(self._signed(message.question))
                case Withdrawal():
                    port.withdraw(open_requests.get(message.number, ""))
                case Reservation():
                    try:
                        port.reserve_call(message.agent, message.role)
                        refusals[message.number] = ""
                    except Stopped as stopped:
                        refusals[message.number] = str(stopped)
                case Artifact() if not _ARTIFACT.fullmatch(message.name):
                    pass
                case Outcome() | Order() | News():
                    pass
                case _:
                    port.emit(message)
        return refusals

    def _signed(self, question: Question) -> Question:
        """The question with the worker's name. One machine's trouble pauses no other machine."""
        subject, message = question.subject, question.message
        agents = frozenset(filter(None, [subject]))
        if question.rules.is_pause and self._context.roster.bench_if_spare(self._worker, agents):
            subject = _("the worker {worker}", worker=self._worker)
        if question.rules.is_pause or question.rules.is_permission:
            message = _("On {worker}, {message}", worker=self._worker, message=message)
        return msgspec.structs.replace(question, subject=subject, message=message)

    def _news(self, refusals: dict[int, str]) -> News:
        port = self._port
        with self._ws.commit(exclusive=False) as ledger:
            closed = {
                number: port.answer_to(name)
                for number, name in self._mark.requests.items()
                if name not in ledger.requests
            }
            return News(
                stop=self._told.stop or port.cancelled(),
                resting=port.resting(),
                closed=closed,
                refusals=refusals,
                notes=port.notes(),
            )

    def _conclude(self, outcome: Outcome) -> None:
        port, result = self._port, outcome.result
        if outcome.is_leaving:
            self._context.roster.shun(self._worker, self._ws.settings.cluster.lost_after)
        if not self._receive(outcome):
            return
        if result and result.status:
            trail = trails.load(self._ws, port.task)
            trail.commit = outcome.commit
            landing = trail if outcome.commit else None
            local.record_verdict(self._ws, self._lane, port, result, landing)
        else:
            lanes.release(self._ws, self._lane, Stopped(outcome.stop_code, outcome.stopped))

    def _receive(self, outcome: Outcome) -> bool:
        """Fetch the worker's work. Returns False if the run stops first.

        Git is tried until it succeeds, so that work that was paid for is never dropped.
        """
        context = self._context
        port = self._port
        due = 0.0
        try:
            while True:
                if time.monotonic() >= due:
                    try:
                        context.transfer.receive(port.task, port.dispatch, outcome)
                        return True
                    except GitError as error:
                        cause = shorten(error.problem, 300)
                        due = time.monotonic() + _GIT_AGAIN_S
                        context.troubles[port.task] = _(
                            "The work of {task} waits: {cause}", task=port.task, cause=cause
                        )
                if port.cancelled() == "cancelled":
                    raise Stopped("cancelled")
                if context.stopping_since:
                    return False  # The next run attaches, and reads the outcome again.
                time.sleep(_TICK_S)
        finally:
            context.troubles.pop(port.task, None)

    def _lose(self, *, had_begun: bool) -> None:
        """End a dispatch whose worker was lost. If the work had begun, the attempt is spent.

        Whatever the worker sends later belongs to a dispatch that is over.
        """
        if had_begun:
            self._context.roster.shun(self._worker, self._ws.settings.cluster.lost_after)
            self._ws.record(
                Restored(self._mark.answers, self._mark.landing_failure, task=self._port.task)
            )
            write_off(self._ws, self._lane, self._port, "worker_lost", self._worker)
        else:
            why = _("the worker {worker} did not take it", worker=self._worker)
            lanes.release(self._ws, self._lane, Stopped("not_taken", why))
