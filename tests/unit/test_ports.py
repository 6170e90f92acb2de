"""One contract for the three ports: a lane's, a lone command's, and a cluster worker's."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from layered.app import requests
from layered.app.intake import submit
from layered.app.panels.direct import DirectPort, direct_context
from layered.cluster.coordinator.relay import Relay, RelayContext
from layered.cluster.messages import Outcome, Sorter, pack
from layered.cluster.worker.port import WorkerPort
from layered.contracts.models import Task
from layered.contracts.stops import Stopped
from layered.contracts.wire import CallEnded, Progress, Question, Usage
from layered.dispatch.port import LanePort
from layered.errors import NeedsGuardian
from layered.store import lanes
from layered.store.workspace import Workspace
from tests.support.project import wait_for

QUESTION = Question(kind="permission", message="May I?", options=["allow", "deny"])


class AtTheWorkspace:
    """The guardian of a port whose task is in a lane."""

    def __init__(self, ws):
        self.ws = ws.reopen()

    def open_requests(self):
        return list(self.ws.refresh().requests.values())

    def answer(self, request, option):
        requests.answer(self.ws, request.id, option)

    def seen(self):
        return self.ws.disk.data("tasks/T/events.jsonl").decode()


class AtTheConsole:
    """The guardian of a command that has no task, and that command's console."""

    is_attended = True

    def __init__(self):
        self.events, self.answers, self.shown = [], [], []
        self.port = None

    def show(self, event):
        self.events.append(event)

    def warn(self, text):
        raise AssertionError(text)

    def attend(self, open_requests, answer):
        self.shown = open_requests
        while self.answers and open_requests:
            answer(*self.answers.pop())

    def open_requests(self):
        self.port.cancelled()
        return self.shown

    def answer(self, request, option):
        self.answers.append((request.id, option, ""))
        self.port.cancelled()

    def seen(self):
        return str(self.events)


class Wire:
    """One direction of a mailbox, with the real packing and no Temporal."""

    sent_bytes = sent_parts = 0

    def __init__(self, deliver):
        self.deliver, self.sorter = deliver, Sorter()

    def send(self, messages, gives_up):
        for part in pack(messages):
            self.deliver(self.sorter.add(part))
        return True


@contextmanager
def lane_port(ws, stopping):
    yield LanePort(ws, 1, stopping.is_set), AtTheWorkspace(ws)


@contextmanager
def direct_port(ws, stopping):
    console = AtTheConsole()
    console.port = DirectPort("T", console, direct_context(ws, []), stopping.is_set)
    yield console.port, console
    console.port.notifiers.close()


@contextmanager
def worker_port(ws, stopping):
    """The real relay stands at the other end."""
    up, down, done = queue.SimpleQueue(), [], threading.Event()
    client = SimpleNamespace(get_workflow_handle=lambda name: None)
    transfer = SimpleNamespace(name="x", receive=lambda *arguments: None)
    roster = SimpleNamespace(is_reachable=True, shun=lambda *arguments: None)
    relay = Relay(RelayContext(ws, SimpleNamespace(client=client), roster, transfer), 1)

    def open_mailbox(deliver):
        down.append(Wire(deliver))
        return Wire(up.put)

    def flush():
        while not done.wait(0.01):
            port.flush()

    port = WorkerPort(open_mailbox, lambda: "interrupted" if stopping.is_set() else None, bool)
    with ThreadPoolExecutor(2) as threads:
        running = [
            threads.submit(flush),
            threads.submit(relay._follow, down[0], up, is_fresh=False),
        ]
        try:
            yield port, AtTheWorkspace(ws)
        finally:
            done.set()
            port.conclude(Outcome(stopped="the test is over"))
    for thread in running:
        thread.result()


@pytest.fixture(params=[lane_port, direct_port, worker_port])
def rig(request, tmp_path):
    (tmp_path / "layered.toml").write_text('project = "."\n[budget]\ncalls = 1\n')
    ws = Workspace(tmp_path)
    submit.submit(ws, [submit.from_values(ws, Task(title="x", id="T"))])
    assert lanes.dispatch(ws, "T", 1)
    assert lanes.claim(ws, 1)
    stopping = threading.Event()
    with request.param(ws.reopen() if request.param is direct_port else ws, stopping) as made:
        yield SimpleNamespace(port=made[0], guardian=made[1], ws=ws.reopen(), stop=stopping.set)


def test_progress_reaches_the_guardian(rig):
    rig.port.emit(Progress("info", "half way"))
    assert wait_for(lambda: "half way" in rig.guardian.seen())


def test_an_offer_has_no_answer_until_one_is_given(rig):
    name = rig.port.offer(QUESTION)
    (request,) = wait_for(rig.guardian.open_requests)
    assert rig.port.answer_to(name) is None
    rig.guardian.answer(request, "deny")
    assert wait_for(lambda: rig.port.answer_to(name)).option == "deny"


def test_a_withdrawn_offer_leaves_the_guardian_and_has_no_answer(rig):
    name = rig.port.offer(QUESTION)
    wait_for(rig.guardian.open_requests)
    rig.port.withdraw(name)
    wait_for(lambda: not rig.guardian.open_requests())
    assert rig.port.answer_to(name) is None


def test_a_lone_command_takes_an_answer_that_comes_at_once():
    port = DirectPort("T", AtTheConsole(), direct_context(None, []), bool)
    port.notifiers.request = lambda request: port._answer(request.id, "allow")
    assert port.ask(QUESTION, wait=True).option == "allow"


def test_asking_waits_for_the_answer(rig):
    with ThreadPoolExecutor(1) as thread:
        asking = thread.submit(rig.port.ask, QUESTION, wait=True)
        rig.guardian.answer(wait_for(rig.guardian.open_requests)[0], "allow")
        assert asking.result(10).option == "allow"


def test_a_stop_ends_the_waiting_and_has_a_code(rig):
    assert rig.port.cancelled() is None
    rig.stop()
    with pytest.raises(Stopped) as raised:
        rig.port.ask(QUESTION, wait=True)
    assert rig.port.cancelled() == raised.value.code == "interrupted"


def test_calls_and_cost_count_against_the_budget(rig):
    rig.port.reserve_call("a", "work")
    rig.port.emit(CallEnded("a", "work", None, Usage(cost_usd=0.5), ""))
    with pytest.raises((Stopped, NeedsGuardian), match="budget of 1 agent calls"):
        rig.port.reserve_call("a", "work")
    spent = rig.ws.refresh().spent
    assert (spent.calls, spent.usage.cost_usd) == (1, 0.5)
