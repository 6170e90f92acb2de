"""How one agent is confined: in bubblewrap, by its own sandbox, or by being asked."""

from dataclasses import dataclass
from typing import Literal

from layered.agents.permissions import Decision, granted_commands
from layered.sandbox import bubblewrap
from layered.settings.schema import AgentSettings, Settings

Sandbox = Literal["bubblewrap", "own"]


def sandbox_of(agent: AgentSettings) -> Sandbox | None:
    """`own` is the fallback for the CLIs that bring a sandbox. Any other agent is then asked."""
    if agent.permissions != "sandbox" or not agent.is_local:
        return None
    if not bubblewrap.obstacle():
        return "bubblewrap"
    return "own" if agent.kind in ("claude", "codex") else None


def cannot_be_confined(agent: AgentSettings) -> bool:
    """A plain program asks for nothing, so without a sandbox it would be allowed everything."""
    return agent.kind == "command" and agent.permissions == "sandbox" and not sandbox_of(agent)


def otherwise(agent: AgentSettings, settings: Settings) -> Decision:
    """The answer to a prompt that no rule covers."""
    if agent.permissions in ("allow", "deny"):
        return agent.permissions
    return "deny" if settings.unattended else "ask"


@dataclass(frozen=True, slots=True)
class Confinement:
    """What a prompt tells an agent of its limits."""

    sandbox: Sandbox | None
    otherwise: Decision | None  # None if its commands need no permission.
    allowed: list[str]


def describe(agent: AgentSettings, settings: Settings, grants: list[str]) -> Confinement:
    sandbox = sandbox_of(agent)
    if agent.kind == "codex" and agent.permissions != "deny":
        sandbox = sandbox or "own"
    may_ask = sandbox == "own" and agent.permissions == "sandbox"  # If its own cannot start either.
    is_free = (
        (sandbox and not may_ask)
        or agent.permissions == "allow"
        or agent.kind in ("command", "remote")
    )
    allowed = [*settings.allow_commands, *granted_commands(grants)]
    return Confinement(sandbox, None if is_free else otherwise(agent, settings), allowed)
