"""What layered needs of a sandbox, and which of its two back ends is used."""

from collections.abc import Mapping
from typing import Protocol

from layered.errors import SetupError
from layered.messages import _
from layered.sandbox import bubblewrap, srt
from layered.sandbox.mounts import Bounds
from layered.settings.schema import SandboxSettings, Settings


class Backend(Protocol):
    def obstacle(self) -> str:
        """Why it cannot start on this machine, or ""."""

    def remedy(self) -> str:
        """What to do about the obstacle."""

    def prefix(
        self,
        bounds: Bounds,
        settings: SandboxSettings,
        variables: Mapping[str, str],
        argv: list[str],
    ) -> list[str]:
        """The words to put before `argv`, so that it runs in the sandbox."""


def backend_for(settings: Settings) -> Backend:
    """bubblewrap starts much faster, and only srt can close the network or run on a Mac."""
    if settings.sandbox.hosts is None:
        return bubblewrap
    return srt


def obstacle(settings: Settings) -> str:
    return backend_for(settings).obstacle()


def failed_to_start(code: int | None, output: str) -> bool:
    """Whether a program's whole output is the sandbox's own error."""
    is_its_error = output.startswith(("bwrap: ", "Error: Sandbox"))
    return code == 1 and is_its_error and output.count("\n") <= 1


def confines_commands(settings: Settings) -> bool:
    """Whether checks, set-up and hooks run in the sandbox. They do if any agent is to."""
    is_closed = settings.sandbox.hosts is not None
    return is_closed or (settings.wants_sandbox and not obstacle(settings))


def require_closed_network(settings: Settings) -> None:
    """With a list of hosts and nothing to enforce it, nothing may start."""
    if settings.sandbox.hosts is not None and (why := obstacle(settings)):
        problem = _("`network` is set under [sandbox], and {obstacle}", obstacle=why)
        raise SetupError(problem, fix=backend_for(settings).remedy())
