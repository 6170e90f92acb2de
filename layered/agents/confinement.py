"""How one agent is confined: whole, by its own sandbox, or by being asked."""

from typing import Literal

from layered.agents.permissions import Decision, granted_commands
from layered.sandbox import backend
from layered.settings.schema import AgentSettings, Settings

# `whole`: layered's sandbox holds all its processes. `own`: it was to, and it must use its own.
Sandbox = Literal["whole", "own"]


def sandbox_of(agent: AgentSettings, settings: Settings) -> Sandbox | None:
    """`own` is the fallback for the CLIs that bring a sandbox. Any other agent is then asked."""
    if agent.permissions != "sandbox" or not agent.is_local:
        return None
    if settings.sandbox.hosts is not None or not backend.obstacle(settings):
        return "whole"
    return "own" if agent.kind in ("claude", "codex") else None


def cannot_be_confined(agent: AgentSettings, settings: Settings) -> bool:
    """A plain program asks for nothing, so without a sandbox it would be allowed everything."""
    is_meant_to_be = agent.kind == "command" and agent.permissions == "sandbox"
    return is_meant_to_be and not sandbox_of(agent, settings)


def otherwise(agent: AgentSettings, settings: Settings) -> Decision:
    """The answer to a prompt that no rule covers."""
    if agent.permissions in ("allow", "deny"):
        return agent.permissions
    return "deny" if settings.unattended else "ask"


class Confinement:
    """What a prompt tells an agent of its limits."""

    def __init__(self, agent: AgentSettings, settings: Settings, grants: list[str]) -> None:
        self.sandbox = sandbox_of(agent, settings)
        if agent.kind == "codex" and agent.permissions != "deny":
            self.sandbox = self.sandbox or "own"
        # Its own may not start either.
        may_ask = self.sandbox == "own" and agent.permissions == "sandbox"
        never_asks = agent.permissions == "allow" or agent.kind in ("command", "remote")
        is_free = never_asks or (self.sandbox and not may_ask)
        self.otherwise = None if is_free else otherwise(agent, settings)
        self.allowed = [*settings.allow_commands, *granted_commands(grants)]
        self.network = settings.sandbox.hosts
