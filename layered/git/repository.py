"""Runs git without letting a repository's own settings run anything."""

import os
import re
import subprocess
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from layered.errors import LayeredError
from layered.messages import _

# A caller's hook may have set these; they would point every command at its repository.
_ELSEWHERE = (b"GIT_DIR", b"GIT_WORK_TREE", b"GIT_INDEX_FILE", b"GIT_PREFIX", b"GIT_COMMON_DIR")
# Options for a command of our own: none of the user's hooks, and no housekeeping.
QUIET = ("-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false")

# Git dies if it meets a worktree that another git, ours or the user's, is making or removing.
_HALF_MADE_WORKTREE = re.compile(rb"worktrees/[^\n]+/commondir")

OLDEST = 2, 31  # The first that takes settings from GIT_CONFIG_COUNT.


class GitError(LayeredError):
    exit_code = 1


@dataclass(frozen=True, slots=True)
class ConfiguredHook:
    """A hook that newer gits take from their configuration, whatever `core.hooksPath` is."""

    name: str
    events: tuple[str, ...]
    command: str


@cache
def configured_hooks(folder: Path) -> list[ConfiguredHook]:
    listed = os.fsdecode(git(folder, "config", "-z", "--get-regexp", r"^hook\.", ok=range(256)))
    values: dict[str, dict[str, list[str]]] = {}
    for name, key, value in re.findall(r"hook\.([^\n\0]+)\.(\w+)\n([^\0]*)\0", listed):
        given = values.setdefault(name, {}).setdefault(key, [])
        given[:] = [*given, value] if value else []  # An empty value clears the list.
    return [
        ConfiguredHook(name, tuple(keys.get("event", [])), "".join(keys.get("command", [])[-1:]))
        for name, keys in values.items()
        if "".join(keys.get("enabled", [])[-1:]).lower() not in ("false", "no", "off", "0")
    ]


def without_configured_hooks(folder: Path) -> list[str]:
    return [
        word
        for hook in configured_hooks(folder)
        for word in ("-c", f"hook.{hook.name}.enabled=false")
    ]


@cache
def git_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", git_line(Path("/"), "version"))[:2]))


def _command(folder: Path, arguments: Sequence[str]) -> list[str]:
    if QUIET[1] in arguments:
        arguments = [*without_configured_hooks(folder), *arguments]
    return [
        "git",
        "--no-optional-locks",
        "-c",
        "core.fsmonitor=false",
        "-C",
        str(folder),
        *arguments,
    ]


def _environment(variables: Mapping[str, str]) -> dict[bytes, bytes]:
    inherited = {name: text for name, text in os.environb.items() if name not in _ELSEWHERE}
    return inherited | {os.fsencode(name): os.fsencode(text) for name, text in variables.items()}


def start_git(folder: Path, *arguments: str) -> "subprocess.Popen[bytes]":
    """Start a git that answers on its stdout until its stdin is closed."""
    return subprocess.Popen(
        _command(folder, arguments),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=_environment({}),
        start_new_session=True,
    )


def git(
    folder: Path,
    *arguments: str,
    ok: int | range = 0,
    timeout_s: float | None = None,
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
) -> bytes:
    """Run git in `folder`, and return its output. `ok` is an exit code that is no failure."""
    try:
        for pause_s in 0.01, 0.1, 0.5, 2, 0:
            done = subprocess.run(
                _command(folder, arguments),
                input=stdin,
                capture_output=True,
                env=_environment(variables or {}),
                start_new_session=True,  # Ctrl-C is for us to act on.
                timeout=timeout_s,
            )
            if not done.returncode or not _HALF_MADE_WORKTREE.search(done.stderr):
                break
            time.sleep(pause_s)
    except subprocess.TimeoutExpired as error:
        raise GitError(
            _("git got no answer in {timeout_s:g} s", timeout_s=timeout_s), where=str(folder)
        ) from error
    except OSError as error:
        raise GitError(
            _("git cannot be started: {strerror}", strerror=error.strerror), fix=_("install git")
        ) from error
    if done.returncode not in (ok if isinstance(ok, range) else (0, ok)):
        verb = next(word for word in arguments if word != "-c" and "=" not in word)
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise GitError(_("git {verb} failed: {said}", verb=verb, said=said), where=str(folder))
    return done.stdout


def git_line(folder: Path, *arguments: str, ok: int = 0) -> str:
    """Run git, and return its one line of output."""
    return os.fsdecode(git(folder, *arguments, ok=ok)).removesuffix("\n")


def git_names(folder: Path, *arguments: str, ok: int = 0) -> list[str]:
    """Run git with a `-z` among the arguments, and return the items of its output."""
    return os.fsdecode(git(folder, *arguments, ok=ok)).split("\0")[:-1]


def succeeds(folder: Path, *arguments: str) -> bool:
    try:
        git(folder, *arguments)
    except GitError:
        return False
    return True


def joined(names: Iterable[str]) -> bytes:
    """Names as git reads them from stdin with `-z`, where no list is too long."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)


def storable(name: str) -> str:
    """A name that is not UTF-8, such as one from a GBK archive, as text that JSON can hold."""
    return re.sub("[\udc80-\udcff]", lambda found: f"\ufffd{ord(found[0]) & 255:02x}", name)


def real(name: str) -> str:
    """The name that `storable` was given."""
    return re.sub("\ufffd([89a-f][0-9a-f])", lambda found: chr(0xDC00 + int(found[1], 16)), name)


def top_level(folder: Path) -> Path | None:
    """Asks git: a folder named .git proves nothing, since sandboxes leave empty ones behind."""
    try:
        return Path(git_line(folder, "rev-parse", "--show-toplevel"))
    except GitError:
        return None


git_top = cache(top_level)
