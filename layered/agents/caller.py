"""The one way to call an agent, in any role: reserve, start, watch the clock, clean, record."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NoReturn, TypeVar

import msgspec

from layered.agents import limits
from layered.agents.adapters import acp, claude, codex, command, gemini, openai, remote
from layered.agents.confinement import Confinement
from layered.agents.messages import Ended
from layered.agents.prompts import CallHistory
from layered.agents.protocol import Call, Failure, Reply
from layered.agents.turn import TaskBrief, Turn
from layered.contracts.stops import Stopped
from layered.contracts.wire import Limited, Port, Question
from layered.environment import Environment
from layered.errors import LayeredError
from layered.messages import _
from layered.settings.schema import AgentKind, AgentSettings, Settings
from layered.state.budget import stand_in
from layered.system.process import CannotStart

T = TypeVar("T")
ADAPTERS: dict[AgentKind, Callable[[Turn], None]] = {
    "claude": claude.converse,
    "codex": codex.converse,
    "gemini": gemini.converse,
    "acp": acp.converse,
    "openai": openai.converse,
    "remote": remote.converse,
    "command": command.converse,
}


class NoAnswer(Exception):
    """An agent gave nothing that could be used. The argument says why."""


def ask(call: Callable[[str, str], Reply], form: Callable[[str], T | str], times: int = 2) -> T:
    """Call an agent until `form` can read the reply. Otherwise `form` returns what is wrong.

    `call` is given that problem and the last reply. Both are empty the first time.
    """
    problem = previous = ""
    for __ in range(times):
        reply = call(problem, previous)
        answer = reply.failure.message if reply.failure else form(reply.text)
        if not isinstance(answer, str):
            return answer
        problem, previous = answer, reply.text
    raise NoAnswer(problem)


@dataclass(frozen=True)
class Caller:
    environment: Environment
    brief: TaskBrief = field(default_factory=TaskBrief)
    history: CallHistory = field(default_factory=CallHistory)

    @property
    def settings(self) -> Settings:
        return self.environment.settings

    @property
    def port(self) -> Port:
        return self.environment.port

    def enforces_read_only(self, agent: str) -> bool:
        """Whether the agent's own program can be kept from writing. Others are checked after."""
        return self.agent_settings(agent).kind not in ("command", "acp", "remote")

    def confinement(self, agent: str) -> Confinement:
        return Confinement(self.agent_settings(agent), self.settings, self.history.grants)

    def pause(self, agent: str, cause: str, fix: str) -> NoReturn:
        self.port.ask(Question.pause(agent, cause, fix), wait=False)
        raise Stopped("waiting")

    def agent_settings(self, agent: str | None) -> AgentSettings:
        try:
            return self.settings.find_agent(agent)
        except LayeredError as error:
            self.pause(agent or "", error.problem, error.fix)

    def call(self, call: Call) -> Reply:
        """Call an agent once. A failure comes back in the reply; only Stopped is raised."""
        settings = self.agent_settings(call.agent)
        settings = msgspec.structs.replace(settings, model=call.model or settings.model)
        call = replace(call, prompt=self.environment.clean(call.prompt))
        turn = Turn(self.environment, call, settings, self.brief, self.history)
        reply = turn.reply
        self.port.reserve_call(call.agent, call.role)
        try:
            ADAPTERS[turn.settings.kind](turn)
        except CannotStart as error:
            fix = _("install it, or correct `command` under [agents.{agent}]", agent=call.agent)
            reply.failure = Failure("unavailable", str(error), fix)
        except Ended:
            reply.failure = turn.early_end()
        except Failure as failure:
            reply.failure = failure
        finally:
            turn.notice_limit()
            turn.close()
        return reply

    def stop_if_unusable(self, agent: str, reply: Reply) -> None:
        """Stop for a limit, an outage or a broken agent. None spends an attempt of the task."""
        if (failure := reply.failure) and failure.kind == "limit":
            until = failure.until or limits.reset_time(failure.message, time.time())
            self.port.emit(Limited(agent, until))
            raise Stopped("resting", _("{agent} hit a limit", agent=agent))
        if failure and failure.kind == "outage":
            self.port.emit(Limited(agent, None, is_outage=True))
            raise Stopped("resting", _("{agent} cannot reach its model", agent=agent))
        if failure and failure.kind == "unavailable":
            self.pause(agent, failure.message, failure.fix)

    def available(self, agent: str | None) -> str:
        """Return the agent, which must be set up, or the fallback while the agent rests."""
        if self.settings.fallback:
            agent = stand_in(agent, self.settings, self.port.resting())
        self.agent_settings(agent)
        return agent or ""
