"""Whether bubblewrap starts on this machine, and the command line that runs a program in it."""

import os
import shutil
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from layered.messages import _
from layered.sandbox import srt
from layered.sandbox.mounts import Bounds, hidden_variables, mounts_for
from layered.settings.schema import SandboxSettings
from layered.system.process import run_briefly

# The network is shared. Root loses its capabilities, or it could undo the mounts.
_APART = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
_BASE = [*_APART, "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]


@cache
def obstacle() -> str:
    """Why no sandbox can start here, or "". Only a real start tells: a system may forbid it."""
    if sys.platform != "linux":
        return _("bubblewrap needs Linux")
    if not (program := shutil.which("bwrap")):
        return _("bubblewrap is not installed")
    trial = run_briefly([program, *_BASE, "/bin/sh", "-c", ":"])
    said = trial.stderr.decode(errors="replace").strip().removeprefix("bwrap: ")
    return _("bubblewrap cannot start: {said}", said=said) if trial.returncode else ""


def remedy() -> str:
    if sys.platform != "linux":
        return _("run `{command}`, and set `network` under [sandbox]", command=srt.INSTALL)
    if not (program := shutil.which("bwrap")):
        return _("install bubblewrap")
    return _(
        "let bubblewrap make user namespaces. On Ubuntu 24.04, put `{profile}` in "
        "/etc/apparmor.d/bwrap, and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`",
        profile=f"abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}",
    )


def prefix(
    bounds: Bounds, settings: SandboxSettings, variables: Mapping[str, str], argv: list[str]
) -> list[str]:
    """The words to put before `argv`, so that it runs in the sandbox."""
    words = [shutil.which("bwrap") or "bwrap", *_BASE]
    emptied = []
    for path, access in mounts_for(bounds, settings, variables, argv).items():
        name = str(path)
        if access in ("write", "read"):
            words += ["--bind-try" if access == "write" else "--ro-bind-try", name, name]
        elif access == "private":
            words += ["--tmpfs", name]
        elif os.path.isdir(name):
            words += ["--tmpfs", name]
            emptied += ["--remount-ro", name]  # Last, since mounts inside need their folders made.
        else:
            words += ["--dev-bind", os.devnull, name]
    for name in hidden_variables(variables, settings, bounds.shown):
        words += ["--unsetenv", name]
    words += ["--setenv", "TMPDIR", "/tmp", "--setenv", "LAYERED_SANDBOX", "1"]
    return [*words, *emptied, "--"]


def showing(copies: Mapping[Path, Path]) -> list[str]:
    """The words to put before either back end's, so that each file is seen as its copy."""
    binds = [word for path, copy in copies.items() for word in ("--ro-bind", str(copy), str(path))]
    return (
        [shutil.which("bwrap") or "bwrap", "--dev-bind", "/", "/", *binds, "--"] if copies else []
    )
