"""Which sandbox is used. bubblewrap starts much faster, and only srt can close the network."""

from layered.errors import SetupError
from layered.messages import _
from layered.sandbox import bubblewrap, srt
from layered.settings.schema import Settings


def obstacle(settings: Settings) -> str:
    """Why no sandbox can start on this machine, or ""."""
    return bubblewrap.obstacle() if settings.sandbox.hosts is None else srt.obstacle()


def remedy(settings: Settings) -> str:
    return bubblewrap.remedy() if settings.sandbox.hosts is None else srt.remedy()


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
        raise SetupError(problem, fix=remedy(settings))
