"""What `collab` and `discuss` share: their agents, their material, and the terminal."""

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

from layered.app import documents
from layered.app.panels.collab import git_diff
from layered.app.panels.direct import Console, DirectContext, direct_context, need_no_settings
from layered.app.requests import Answering
from layered.cli.commands.documents import read_input
from layered.cli.context import is_attended, optional_workspace, require_trust, warn
from layered.cli.terminal.prompt import Prompt
from layered.contracts.encoding import decode
from layered.contracts.wire import Request
from layered.errors import InvalidError, LayeredError
from layered.messages import _

diff_option = click.option(
    "--diff",
    metavar="[REF]",
    is_flag=False,
    flag_value="HEAD",
    help="Give every agent `git diff REF`. Default: HEAD.",
)
input_option = click.option(
    "--input", "inputs", metavar="FILE", multiple=True, help="Give every agent this file."
)


def open_direct_context(names: list[str], **overruled: Any) -> DirectContext:
    """Build the context for calling the named agents.

    A workspace that is not trusted is passed over, if those agents need no settings.
    """
    ws = optional_workspace()
    is_self_contained = bool(names) and need_no_settings(names)
    asked = click.get_current_context().find_root().params.get("trust")
    if ws and not ws.is_trusted and is_self_contained and not asked and not is_attended():
        warn(_("warning: {root} is not trusted, so its settings are not used", root=ws.root))
        ws = None
    if ws:
        require_trust(ws)
    return direct_context(ws, names, **overruled)


def read_material(
    diff: str | None, inputs: tuple[str, ...], *, pipe: bool = True, may_be_empty: bool = False
) -> list[tuple[str, str]]:
    """Read the texts that go to every agent, each with its name.

    An empty text is a mistake, and is reported before any agent is called.
    """
    found = [read_input(name)[::-1] for name in inputs]
    if diff:
        found.append((f"git diff {diff}", git_diff(diff)))
    if pipe and "-" not in inputs and _is_piped():
        if (piped := read_input("-")[0]).strip():
            found.append(("Input", piped))
        elif not may_be_empty and not found:
            fix = _("there is nothing to look at; to ask with no input, add </dev/null")
            raise LayeredError(_("{name} is empty", name=_("the piped input")), fix=fix)
    material = []
    for name, data in found:
        if not data.strip():
            fix = _("there is nothing to look at")
            raise LayeredError(_("{name} is empty", name=name), fix=fix)
        try:
            material.append((name, _text(data)))
        except InvalidError as error:
            raise LayeredError(error.problem, fix=_("give less at a time"), where=name) from None
    return material


def _text(data: bytes) -> str:
    """Decode material, replacing what cannot be read: a diff may span several encodings."""
    with suppress(InvalidError):
        return decode(data).text
    return decode(data.decode(errors="replace").replace("\0", "").encode()).text


def _is_piped() -> bool:
    mode = os.fstat(0).st_mode if sys.stdin else 0
    return stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


class TerminalConsole(Console):
    """Progress on stderr. Questions go to the terminal itself, since stdin may be a pipe."""

    def __init__(self, show: Callable[[dict[str, Any]], None], log: Path | None = None) -> None:
        self._show = show
        self._log = log
        self._prompt = Prompt(is_open=False)
        if sys.stderr.isatty():
            with suppress(OSError):
                self._prompt = Prompt(os.open("/dev/tty", os.O_RDONLY))

    @property
    def is_attended(self) -> bool:
        return self._prompt.is_open

    def warn(self, text: str) -> None:
        warn(text)

    def show(self, event: dict[str, Any]) -> None:
        if self._log:
            documents.append_line(self._log, msgspec.json.encode(event))
        self._show(event)

    def attend(self, requests: list[Request], answer: Answering) -> None:
        prompt = self._prompt
        if prompt.update(requests) and prompt.request:
            if not prompt.request.rules.is_markdown:  # Those were shown as progress already.
                self.warn(prompt.request.message)
            click.echo(prompt.text(), nl=False, err=True)
        has_input = prompt.request and select.select([prompt.terminal], [], [], 0)[0]
        if has_input and (mistake := prompt.read_line(answer)):
            self.warn(str(mistake))
            click.echo(prompt.text(), nl=False, err=True)
