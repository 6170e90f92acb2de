"""Calls an examiner, and takes its answer and the test files that it added or edited."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from layered.agents.caller import Caller
from layered.agents.protocol import Call, Reply
from layered.agents.turn import TaskBrief
from layered.checks.change import Change
from layered.checks.exam.hall import Hall, loose_files, put
from layered.checks.exam.reply import Answer, read_answer, schema
from layered.checks.proof.versions import VersionMaker, test_matcher
from layered.checks.rules import tracker_for
from layered.checks.wording import words_of
from layered.contracts.exam import File
from layered.contracts.wire import Event, Progress, Role
from layered.environment import Environment
from layered.git import objects
from layered.git.repository import storable
from layered.settings.schema import Settings

if TYPE_CHECKING:
    from layered.checkout.worktrees.scratch import ScratchTree

_MOST_BYTES = 5_000_000  # Of all the files of one reply.
_NAMED_FOR_THE_EXAM = re.compile(r"(?i)exam(?!ple)")


class NoAnswer(Exception):
    """The examiner gave nothing that could be used. The argument says why."""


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

    change: Change
    hall: Hall | None
    environment: Environment  # It is sealed.
    written: list[str] = field(default_factory=list)  # In the work's own tree.

    @property
    def role(self) -> Role:
        return "exam" if self.change.policy.is_examined else "review"

    def can_test(self, agent: str) -> bool:
        has_tools = self.change.caller.agent_settings(agent).is_local
        return bool(self.hall) and has_tools and not self.change.policy.writes_tests_first

    def ask(
        self,
        agent: str,
        prompt_for: Callable[..., str],
        files: Mapping[str, File],
        lack_in: Callable[[Answer], str],
    ) -> tuple[Answer, Mapping[str, File]]:
        """Return the answer, and the test files. A reply that cannot be used goes back once."""
        caller, problem, previous = self.change.caller, "", ""
        for __ in range(2):
            name = caller.available(agent) or agent
            values = {"problem": problem, "previous": previous, "can_test": self.can_test(name)}
            reply, files = self._call(name, prompt_for, values, files)
            kind = reply.failure.kind if reply.failure else ""
            examiners = examiners_for(caller.settings, self.change.worker)
            if kind != "unavailable" or agent == caller.settings.reviewer or len(examiners) == 1:
                caller.stop_if_unusable(name, reply)
            answer = reply.failure.message if reply.failure else read_answer(reply.text)
            if isinstance(answer, str):
                problem = answer
            elif not (problem := lack_in(answer)):
                return answer if self.can_test(name) else answer.by_reading(), files
            if kind in ("cancelled", "timeout", "unavailable"):
                break
            previous = reply.text
        raise NoAnswer(f"{agent}: {problem}")

    @contextmanager
    def _place(self, agent: str) -> Iterator[tuple["ScratchTree | None", Environment]]:
        change = self.change
        if self.hall and change.work:
            with self.hall.open(change.work.result) as opened:
                yield opened
            return
        tracker = tracker_for(change.checkout, change.policy, change.caller.settings)
        with tracker.noting(self.written, is_needed=not change.caller.enforces_read_only(agent)):
            yield None, self.environment

    def _call(
        self,
        agent: str,
        prompt_for: Callable[..., str],
        values: Mapping[str, object],
        files: Mapping[str, File],
    ) -> tuple[Reply, Mapping[str, File]]:
        ours, can_test = self.change.caller, self.can_test(agent)
        changed = (self.change.checkout.top / name for name in self.change.paths)
        inputs = [os.path.relpath(path, self.change.checkout.folder) for path in changed]
        with self._place(agent) as (tree, there):
            # It may start the test runner, which layered will do anyway, and it wakes nobody.
            settings = ours.settings.granting(self._runners() if can_test else [], unattended=True)
            caller = Caller(
                replace(there, settings=settings),
                TaskBrief(ours.brief.checks, [*ours.brief.inputs, *inputs]),
                replace(ours.history, answers=[], denied=[], refused=[]),
            )
            before = loose_files(tree) if tree else {}
            if tree:
                put(tree, files)
            confinement = caller.confinement(agent)
            prompt = there.clean(prompt_for(files=list(files), confinement=confinement, **values))
            call = Call(
                agent,
                self.role,
                prompt,
                settings.timeout,
                read_only=not can_test,
                is_answer=lambda text: isinstance(read_answer(text), Answer),
                schema=schema,
            )
            reply = caller.call(call)
            reply.text = reply.text.replace(prompt.strip(), "")
            there.port.emit(Progress("text", f"\n[{agent}]\n{reply.text}"))
            if tree and can_test:
                names = [n for n, stamp in loose_files(tree).items() if stamp != before.get(n)]
                files = self._test_files(tree, names, reply.text)
        return reply, files

    def _runners(self) -> list[str]:
        """The beginning of each command with which the checks start a test runner."""
        change = self.change
        assert change.work
        maker = VersionMaker(change.checkout, change.work, change.policy.test_patterns)
        routes = map(maker.route_of, [*change.task.commands, *change.policy.always])
        return list(dict.fromkeys(start.words for route in routes for start in route.starts))

    def _test_files(self, tree: "ScratchTree", names: list[str], reply: str) -> dict[str, File]:
        """Keep what belongs to the tests. A change to the product could make them pass."""
        assert self.change.work
        is_test = test_matcher(self.change.checkout, self.change.policy.test_patterns)
        answer = read_answer(reply)
        commands = answer.commands if isinstance(answer, Answer) else ""
        asked_for = words_of(self.change.text)  # Such a file is the worker's to make.
        found, room = {}, _MOST_BYTES
        for name in names:
            path = tree.top / name
            if not path.is_file() or path.is_symlink():
                continue
            old = objects.entry_in(tree.top, self.change.work.result.tree, name)
            is_its_own = is_test(name) or _NAMED_FOR_THE_EXAM.search(name) or path.name in commands
            is_kept = is_test(name) if old else is_its_own and path.name not in asked_for
            if is_kept and path.stat().st_size <= room:
                data = self.environment.clean.file(path.read_bytes())
                found[storable(name)] = File(data, os.access(path, os.X_OK), old)
                room -= path.stat().st_size
        return found
