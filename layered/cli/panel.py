"""What `collab` and `discuss` share: their agents, their material, and the terminal as a desk."""

import os
import select
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import msgspec

from layered.app.decide import choose
from layered.app.direct import DirectContext, direct_context
from layered.app.running import require_shallow
from layered.cli import display
from layered.cli.context import F, is_attended, optional_workspace, require_trust
from layered.cli.documents import read_input
from layered.contracts.encoding import decode
from layered.contracts.wire import Request
from layered.errors import InvalidError, LayeredError
from layered.git.repository import GitError, git
from layered.settings.schema import KNOWN_PROGRAMS, Settings
from layered.system.disk import Disk


def material_options(command: F) -> F:
    diff = click.option(
        "--diff",
        metavar="[REF]",
        is_flag=False,
        flag_value="HEAD",
        help="Give every agent `git diff REF`. Default: HEAD.",
    )
    files = click.option(
        "--input", "inputs", metavar="FILE", multiple=True, help="Give every agent this file."
    )
    return diff(files(command))


def open_direct_context(names: list[str]) -> DirectContext:
    """A workspace that is not trusted is passed over, if the agents that are named need none."""
    require_shallow()
    ws = optional_workspace()
    is_self_contained = bool(names) and set(names) <= set(KNOWN_PROGRAMS)
    asked = click.get_current_context().find_root().params.get("trust")
    if ws and not ws.is_trusted and is_self_contained and not asked and not is_attended():
        display.say(f"warning: {ws.root} is not trusted, so its settings are not used", err=True)
        ws = None
    if ws:
        require_trust(ws)
    return direct_context(ws, names)


def panel_of(names: list[str], settings: Settings, flag: str) -> list[str]:
    if found := names or settings.panel or list(settings.agents):
        return found
    raise LayeredError("no agents are named", fix=f"add {flag} codex,gemini")


def read_material(
    diff: str | None, inputs: tuple[str, ...], *, pipe: bool = True, may_be_empty: bool = False
) -> list[tuple[str, str]]:
    """The same texts go to every agent. One that is empty is a mistake, found before any call."""
    found = [read_input(name)[::-1] for name in inputs]
    if diff:
        try:
            found.append(
                (
                    f"git diff {diff}",
                    git(
                        Path.cwd(),
                        "diff",
                        "--no-ext-diff",
                        "--no-textconv",
                        "--no-color",
                        "--end-of-options",
                        diff,
                        "--",
                    ),
                )
            )
        except GitError as error:
            raise LayeredError(
                error.problem.partition("\n")[0], fix="give --diff a commit, after the question"
            ) from error
    if pipe and "-" not in inputs and (piped := _piped(may_be_empty or bool(found))) is not None:
        found.append(("Input", piped))
    material = []
    for name, data in found:
        if not data.strip():
            fix = (
                "there is nothing to look at; to ask with no input, add </dev/null"
                if name == "Input"
                else "there is nothing to look at"
            )
            raise LayeredError(
                f"{'the piped input' if name == 'Input' else name} is empty", fix=fix
            )
        try:
            material.append((name, _text(data)))
        except InvalidError as error:
            raise LayeredError(error.problem, fix="give less at a time", where=name) from None
    return material


def _text(data: bytes) -> str:
    """A diff may span files of several encodings."""
    with suppress(InvalidError):
        return decode(data).text
    return decode(data.decode(errors="replace").replace("\0", "").encode()).text


def _piped(may_be_empty: bool) -> bytes | None:
    mode = os.fstat(0).st_mode if sys.stdin else 0
    if not (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)):
        return None
    data = read_input("-")[0]
    return None if may_be_empty and not data.strip() else data


class TerminalConsole:
    """Progress on stderr. Questions go to the terminal itself, since stdin may be a pipe."""

    def __init__(self, show: Callable[[dict[str, Any]], None], log: Path | None = None) -> None:
        self._show, self._log = show, log
        self._terminal: int | None = None
        self._asking: Request | None = None
        if sys.stderr.isatty():
            with suppress(OSError):
                self._terminal = os.open("/dev/tty", os.O_RDONLY)

    @property
    def is_attended(self) -> bool:
        return self._terminal is not None

    def warn(self, text: str) -> None:
        display.say(text, err=True, fg="yellow")

    def show(self, event: dict[str, Any]) -> None:
        if self._log:
            Disk(self._log.parent).append(self._log.name, msgspec.json.encode(event) + b"\n")
        self._show(event)

    def attend(self, requests: list[Request]) -> tuple[str, str] | None:
        request = requests[0] if requests else None
        if self._terminal is None or not request:
            return None
        if request != self._asking:
            self._asking = request
            if not request.labels:
                self.warn(request.message)
            click.echo(display.prompt_text(request), nl=False, err=True)
        if not select.select([self._terminal], [], [], 0)[0]:
            return None
        if not (typed := os.read(self._terminal, 4096).decode(errors="replace")):
            self._terminal = None
            return None
        try:
            choose(request, typed.strip())
        except LayeredError:
            click.echo(display.prompt_text(request), nl=False, err=True)
            return None
        return request.id, typed.strip()
