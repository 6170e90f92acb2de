"""Calls an examiner, and takes its answer and the test files that it added or edited."""

import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from layered.agents.caller import Caller, NoAnswer
from layered.agents.protocol import Call, Reply
from layered.agents.turn import TaskBrief
from layered.checks.change import Change
from layered.checks.exam.hall import Hall, loose_files, put
from layered.checks.exam.reply import Answer, read_answer, schema
from layered.checks.rules import tracker_for
from layered.checks.wording import words_of
from layered.contracts.exam import File
from layered.contracts.stops import Stopped
from layered.contracts.wire import Event, Progress
from layered.environment import Environment
from layered.git import objects
from layered.git.repository import storable
from layered.messages import _
from layered.settings.schema import Settings

_WORTH_WAITING_S = 900  # For an examiner that rests, before a lesser one steps in.
_MOST_BYTES = 5_000_000  # Of all the files of one reply.
_NAMED_FOR_THE_EXAM = re.compile(r"(?i)exam(?!ple)")


def sealed(environment: Environment, log: list[str]) -> Environment:
    """Keep what is said out of the task's log, where the worker could read it."""

    def emit(event: Event) -> None:
        if isinstance(event, Progress):
            log.append(event.text)
        else:
            environment.port.emit(event)

    return environment.with_port(emit=emit)


def examiners_for(settings: Settings, worker: str | None) -> list[str]:
    """Who examines a worker's task, and who steps in. Those under `escalate` cost too much."""

    def model_of(name: str | None) -> object:
        agent = settings.agents.get(name or "")
        return agent and (agent.kind, agent.command, agent.model, agent.base_url)

    others = [
        name
        for name, agent in settings.agents.items()
        if agent.kind != "remote" and name not in settings.escalate
        if model_of(name) != model_of(worker)
    ]
    others.sort(key=lambda name: not settings.agents[name].is_local)
    own = settings.default_agent if not worker or worker in settings.escalate else worker
    return list(dict.fromkeys(filter(None, [settings.reviewer, *others[:1], own])))[:2]


@dataclass(slots=True)
class Examiner:
    """With no `hall`, the examiner reads the work in its own tree, and must leave that as it is."""

    agent: str
    change: Change
    hall: Hall | None
    environment: Environment  # It is sealed.
    files: Mapping[str, File]  # The test files, as the last call left them.
    written: list[str]  # In the work's own tree.
    can_test: bool = False  # In the last call.

    def call(self, prompt_for: Callable[..., str], problem: str, previous: str) -> Reply:
        """Call the examiner. Raises NoAnswer where a second call would be of no use."""
        change, caller = self.change, self.change.caller
        agent = caller.available(self.agent)
        self._give_way_if_resting(agent)
        has_tools = caller.agent_settings(agent).is_local
        self.can_test = bool(self.hall) and has_tools and not change.policy.writes_tests_first
        prompt_for = partial(prompt_for, problem=problem, previous=previous, can_test=self.can_test)
        if self.hall and change.work:
            with self.hall.open(change.work.result) as (tree, there):
                before = loose_files(tree)
                put(tree, self.files)
                reply = self._call_in(there, agent, prompt_for)
                if self.can_test:
                    names = [n for n, stamp in loose_files(tree).items() if stamp != before.get(n)]
                    self.files = self._test_files(tree.top, names, reply.text)
        else:
            tracker = tracker_for(change.checkout, change.policy, caller.settings)
            with tracker.noting(self.written, is_needed=not caller.enforces_read_only(agent)):
                reply = self._call_in(self.environment, agent, prompt_for)
        kind = reply.failure.kind if reply.failure else ""
        is_alone = len(examiners_for(caller.settings, change.worker)) == 1
        if kind != "unavailable" or self.agent == caller.settings.reviewer or is_alone:
            try:
                caller.stop_if_unusable(agent, reply)
            except Stopped:
                self._give_way_if_resting(agent)
                raise
        if kind in ("cancelled", "timeout", "unavailable"):
            raise NoAnswer(reply.failure and reply.failure.message)
        return reply

    def _give_way_if_resting(self, agent: str) -> None:
        """Raise NoAnswer if the next examiner could begin much sooner."""
        caller = self.change.caller
        rests, last = caller.port.resting(), examiners_for(caller.settings, self.change.worker)[-1]
        if rests.get(agent, 0) > rests.get(last, time.time()) + _WORTH_WAITING_S:
            raise NoAnswer(_("{agent} hit a limit", agent=agent))

    def _call_in(self, there: Environment, agent: str, prompt_for: Callable[..., str]) -> Reply:
        change, ours = self.change, self.change.caller
        changed = (change.checkout.top / name for name in change.paths)
        inputs = [os.path.relpath(path, change.checkout.folder) for path in changed]
        # It may start the test runner, which layered will do anyway, and it wakes nobody.
        settings = ours.settings.granting(self._runners() if self.can_test else [], unattended=True)
        caller = Caller(
            replace(there, settings=settings),
            TaskBrief(ours.brief.checks, [*ours.brief.inputs, *inputs]),
            replace(ours.history, answers=[], denied=[], refused=[]),
        )
        call = Call(
            agent,
            "exam" if change.policy.is_examined else "review",
            prompt_for(files=list(self.files), confinement=caller.confinement(agent)),
            settings.timeout,
            read_only=not self.can_test,
            is_answer=lambda text: isinstance(read_answer(text), Answer),
            schema=schema,
        )
        reply = caller.call(call)
        there.port.emit(Progress("text", f"\n[{agent}]\n{reply.text}"))
        return reply

    def _runners(self) -> list[str]:
        """The beginning of each command with which the checks start a test runner."""
        change = self.change
        routes = map(change.maker.route_of, [*change.task.commands, *change.policy.always])
        return list(dict.fromkeys(start.words for route in routes for start in route.starts))

    def _test_files(self, top: Path, names: list[str], reply: str) -> dict[str, File]:
        """Keep what belongs to the tests. A change to the product could make them pass."""
        is_test, result = self.change.maker.is_test, self.change.maker.work.result
        answer = read_answer(reply)
        rows = answer.requirements if isinstance(answer, Answer) else []
        commands = "\n".join(test.run for row in rows for test in row.tests or [])
        asked_for = words_of(self.change.text)  # Such a file is the worker's to make.
        found, room = {}, _MOST_BYTES
        for name in names:
            path = top / name
            if not path.is_file() or path.is_symlink():
                continue
            old = objects.entry_in(top, result.tree, name)
            is_its_own = is_test(name) or _NAMED_FOR_THE_EXAM.search(name) or path.name in commands
            is_kept = is_test(name) if old else is_its_own and path.name not in asked_for
            if is_kept and path.stat().st_size <= room:
                data = self.environment.clean.file(path.read_bytes())
                found[storable(name)] = File(data, os.access(path, os.X_OK), old)
                room -= path.stat().st_size
        return found
