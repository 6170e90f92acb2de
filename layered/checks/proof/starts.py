"""How a project's checks start a test runner, so that the runner can be given one test file."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from layered.checks.proof.shell import Step
from layered.checks.runners.table import RUNNERS, ways_to_start

_MOST_LAUNCHER_WORDS = 3  # As in `coverage run -m pytest`.


@dataclass(frozen=True, slots=True)
class Start:
    folder: str  # Relative to the top, as all paths here are.
    words: str  # With its variables and wrappers, and without the tests that it selects.
    one_file: str
    endings: tuple[str, ...]

    def command(self, file: str, seen_from: str) -> str:
        """The command that runs only `file`, for a shell that is in the folder `seen_from`."""
        inside = PurePosixPath(posixpath.relpath(file, self.folder))
        module = ".".join(inside.with_suffix("").parts)
        values = {"file": inside, "stem": inside.stem, "folder": inside.parent, "module": module}
        arguments = self.one_file.format(**{k: shlex.quote(str(v)) for k, v in values.items()})
        command = f"{self.words} {arguments}"
        if ".js" in self.endings:  # As a package manager would start it.
            top = posixpath.relpath(".", self.folder)
            command = f'PATH="node_modules/.bin:{top}/node_modules/.bin:$PATH" {command}'
        way = posixpath.relpath(self.folder, seen_from)
        return command if way == "." else f"cd {shlex.quote(way)} && {command}"


def start_in(step: Step, folder: str) -> Start | None:
    written = step.written
    first = len(written) - len(step.words)
    if "install" in written:
        return None
    for index, word in enumerate(step.words[: _MOST_LAUNCHER_WORDS + 1], first):
        rest = written[index + 1 :]
        for runner in (runner for runner in RUNNERS if runner.one_file):
            for program, *more in map(str.split, ways_to_start(runner)):
                if posixpath.basename(word) == program and set(more) <= set(rest):
                    words = [*written[: index + 1], *more, *_kept(rest, runner.set_up_options)]
                    endings = tuple(runner.endings.split())
                    return Start(folder, " ".join(map(_quoted, words)), runner.one_file, endings)
    return None


def _kept(arguments: list[str], options: str) -> list[str]:
    kept, wanted = [], options.split()
    for index, word in enumerate(arguments):
        if f"{word}=" in wanted:
            kept += arguments[index : index + 2]
        elif word in wanted or "".join(word.partition("=")[:2]) in wanted:
            kept.append(word)
    return kept


def _quoted(word: str) -> str:
    """Quote a word's spaces, and leave its variables to the shell."""
    name, value = re.findall(r"(?s)^(\w+=)?(.*)", word)[0]
    return f'{name}"{value}"' if re.search(r"[\s;&|()<>]", value) else word


def start_for(file: str, starts: Sequence[Start]) -> Start | None:
    """Of the starts that can run a file, the one in the nearest folder above it."""
    fitting = [
        start
        for start in starts
        if file.endswith(start.endings) and PurePosixPath(file).is_relative_to(start.folder)
    ]
    return max(fitting, key=lambda start: len(PurePosixPath(start.folder).parts), default=None)
