"""Runs git without letting a repository's own settings run anything."""

import os
import subprocess
from pathlib import Path

from layered.errors import LayeredError

# A caller's hook may have set these; they would point every command at its repository.
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")


class GitError(LayeredError):
    exit_code = 1


def git(folder: Path, *arguments: str, ok: int = 0, timeout_s: float | None = None) -> bytes:
    """`ok` is an exit code that is no failure."""
    environment = {name: text for name, text in os.environ.items() if name not in _ELSEWHERE}
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(folder)]
    try:
        done = subprocess.run(
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=environment,
            start_new_session=True,  # Ctrl-C is for us to act on.
            timeout=timeout_s,
        )
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git got no answer in {timeout_s:g} s", where=str(folder)) from error
    except OSError as error:
        raise GitError(f"git cannot be started: {error.strerror}", fix="install git") from error
    if done.returncode not in (0, ok):
        verb = next(word for word in arguments if word != "-c" and "=" not in word)
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise GitError(f"git {verb} failed: {said}", where=str(folder))
    return done.stdout


def top_level(folder: Path) -> Path | None:
    """Asks git: a folder named .git proves nothing, since sandboxes leave empty ones behind."""
    try:
        return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    except GitError:
        return None
