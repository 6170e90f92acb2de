"""The executor's core needs an assignment, a checkout and an environment, and no workspace."""

import os
from contextlib import closing

import msgspec

from layered.checkout.checkout import Checkout
from layered.contracts.templates import Templates
from layered.contracts.wire import AttemptBegan
from layered.settings.schema import AgentSettings, ChecksSettings, Settings
from layered.system.process import Supervisor
from layered.tactical.assignment import Assignment
from layered.tactical.core import execute
from tests.support.exams import reads
from tests.support.port import ListPort


def test_an_assignment_that_came_over_a_wire_is_enough(bare, monkeypatch):
    monkeypatch.setattr(os, "environ", bare.env)
    text = "# Task: x\n## Criteria\n- [ ] `$ grep 2 n`\n- [ ] it is neat\n"
    sent = msgspec.json.encode(Assignment(task_id="T-1", text=text, dispatch=7))
    script = f"if test $LAYERED_ROLE = review; then {reads('it is neat')}exit; fi; echo $LAYERED_ATTEMPT > n; echo Status: done"
    agents = {"a": AgentSettings("command", ["sh", "-c", script])}
    settings = Settings(reviewer="a", agents=agents, checks=ChecksSettings(proof="off"))
    port = ListPort()

    with closing(Supervisor()) as supervisor:
        assignment = msgspec.json.decode(sent, type=Assignment)
        checkout = Checkout(bare.root, None)
        environment = checkout.environment(settings, port, supervisor, "T-1", 1)
        result = execute(assignment, checkout, environment, Templates(), scratch=None)

    assert (result.status, result.options.dispatch) == ("done", 7)
    assert port.calls == ["work", "work", "review"]
    assert [event.number for event in port.events if isinstance(event, AttemptBegan)] == [1, 2]
    assert sorted(path.name for path in bare.root.iterdir()) == [".git", "README.md", "n"]
