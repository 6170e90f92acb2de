"""Calls the examiner in a scratch tree, and takes its answer and the test files that it added."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, cast

from layered.agents.caller import Caller
from layered.agents.protocol import Call, Reply
from layered.agents.turn import TaskBrief
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.own_files import is_noise
from layered.checks.exam.hall import Hall
from layered.checks.exam.reply import Answer, read_answer, schema
from layered.checks.review import other_models
from layered.checks.runners.table import is_test_file
from layered.contracts.exam import Exam
from layered.contracts.markdown.text import clip
from layered.contracts.wire import Event, Port, Progress
from layered.environment import Environment
from layered.git.repository import git_names, storable
from layered.messages import _
from layered.settings.schema import Settings

_LARGEST_FILE = 200_000
_MOST_FILES = 40
_LONGEST_LOG = 400_000
_cannot_work: set[str] = set()  # Chosen defaults that this process need not try again.


class NoAnswer(Exception):
    """The examiner gave nothing that could be used. The argument says why."""


class SealedPort:
    """A port that keeps what is said out of the task's log, where the worker could read it."""

    def __init__(self, port: Port, exam: Exam) -> None:
        self._port = port
        self._exam = exam

    def emit(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._exam.log = clip(f"{self._exam.log}{event.text}\n", _LONGEST_LOG)
        else:
            self._port.emit(event)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._port, name)


def sealed(environment: Environment, exam: Exam) -> Environment:
    return replace(environment, port=cast(Port, SealedPort(environment.port, exam)))


def examiners_for(settings: Settings, worker: str | None) -> list[str]:
    """Who examines a worker's task. A second name steps in if the first cannot work."""
    if settings.reviewer:
        return [settings.reviewer]
    others = other_models(settings, worker)
    chosen = min(others, key=lambda name: not settings.agents[name].is_local, default=None)
    own = settings.default_agent if not worker or worker in settings.escalate else worker
    return list(dict.fromkeys(filter(None, [chosen, own])))


class Examiner:
    """With no `hall` there is no git, so the examiner only reads the project's own folder."""

    def __init__(
        self, caller: Caller, exam: Exam, worker: str | None, hall: Hall | None, may_test: bool
    ) -> None:
        self._caller = caller
        self._exam = exam
        self._hall = hall
        self._may_test = may_test
        *chosen, last = examiners_for(caller.settings, worker)
        self._names = [*(name for name in chosen if name not in _cannot_work), last]
        if exam.examiner in self._names:
            self._names = self._names[self._names.index(exam.examiner) :]

    @property
    def can_test(self) -> bool:
        has_tools = self._caller.agent_settings(self._names[0]).is_local
        return self._may_test and has_tools and bool(self._hall and self._hall.can_test)

    def ask(
        self,
        prompt_for: Callable[..., str],
        *,
        needs_rows: bool = False,
        needs_ruling: bool = False,
    ) -> tuple[Answer, dict[str, str]]:
        """Return the answer, and the test files. A reply that cannot be read goes back once."""
        files = dict(self._exam.files)
        unread: dict[str, str] = {}
        for __ in range(2):
            reply, files = self._call(partial(prompt_for, **unread), files)
            answer = reply.failure.message if reply.failure else read_answer(reply.text)
            if isinstance(answer, Answer):
                if needs_rows and not any(row.quote for row in answer.requirements):
                    answer = "it quotes no requirement"
                elif needs_ruling and not answer.exception:
                    answer = "it neither grants nor refuses the exception"
                else:
                    return answer, files
            if reply.failure and reply.failure.kind in ("cancelled", "timeout"):
                break
            unread = {"problem": answer, "previous": reply.text}
        raise NoAnswer(f"{self._exam.examiner}: {answer}")

    def _call(
        self, prompt_for: Callable[..., str], files: Mapping[str, str]
    ) -> tuple[Reply, dict[str, str]]:
        while True:
            agent = self._caller.available(self._names[0]) or ""
            self._exam.examiner = agent
            reply, added = self._visit(agent, prompt_for, files)
            is_broken = reply.failure and reply.failure.kind in ("unavailable", "error")
            if not reply.failure or not is_broken or len(self._names) == 1:
                self._caller.stop_if_unusable(agent, reply)
                return reply, added
            if reply.failure.kind == "unavailable":
                _cannot_work.add(self._names[0])
            del self._names[0]
            note = _(
                "{agent} cannot examine, so {other} does: {why}",
                agent=agent,
                other=self._names[0],
                why=reply.failure.message,
            )
            self._caller.port.emit(Progress("warning", note))

    def _visit(
        self, agent: str, prompt_for: Callable[..., str], files: Mapping[str, str]
    ) -> tuple[Reply, dict[str, str]]:
        ours, hall = self._caller, self._hall
        place: AbstractContextManager[tuple[Checkout | None, Environment]]
        place = (
            hall.tree_with(files, for_an_agent=True)
            if hall
            else nullcontext((None, ours.environment))
        )
        with place as (tree, there):
            # It may start the test runner, which layered will do anyway, and it wakes nobody.
            settings = ours.settings.granting(hall.runners if hall else [], unattended=True)
            there = replace(sealed(there, self._exam), settings=settings)
            caller = Caller(
                there,
                TaskBrief(ours.brief.checks, ours.brief.inputs),
                replace(ours.history, answers=[], denied=[], refused=[]),
            )
            others = _untracked_tests(tree, settings).keys() - files.keys() if tree else set()
            prompt = there.clean(
                prompt_for(
                    can_test=self.can_test,
                    files=list(files),
                    confinement=caller.confinement(agent),
                )
            )
            call = Call(
                agent,
                "exam",
                prompt,
                settings.timeout,
                read_only=not self.can_test,
                is_answer=lambda text: isinstance(read_answer(text), Answer),
                schema=schema,
            )
            reply = caller.call(call)
            reply.text = reply.text.replace(prompt.strip(), "")
            there.port.emit(Progress("text", f"\n[{agent}]\n{reply.text}"))
            found = _untracked_tests(tree, settings) if tree and self.can_test else {}
        added = [(name, text) for name, text in found.items() if name not in others]
        return reply, dict(added[:_MOST_FILES])


def _untracked_tests(tree: Checkout, settings: Settings) -> dict[str, str]:
    found = {}
    for name in git_names(tree.top, "ls-files", "-z", "--others", "--exclude-standard"):
        path = tree.top / name
        is_test = is_test_file(name, tuple(settings.checks.tests)) and not is_noise(name)
        is_plain = path.is_file() and not path.is_symlink()
        if is_test and is_plain and path.stat().st_size <= _LARGEST_FILE:
            found[storable(name)] = path.read_bytes().decode(errors="replace")
    return found
