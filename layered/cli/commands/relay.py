"""relay."""

import sys
from contextlib import suppress
from dataclasses import dataclass

import click
import pyperclip

from layered.app.chat.relay import Relay
from layered.cli.commands.documents import read_input
from layered.cli.commands.run import stopping_on_signals
from layered.cli.context import open_workspace, require_trust, show_what_waits, trust_option
from layered.cli.terminal import asking
from layered.cli.terminal.display import say
from layered.contracts.encoding import decode
from layered.contracts.models import Status
from layered.contracts.words import word
from layered.messages import _


@dataclass(frozen=True, slots=True)
class _Terminal:
    """With `yes`, nothing is asked. Doubt then stays unanswered, and stops the step."""

    yes: bool

    def tell(self, text: str) -> None:
        say(text, err=True)

    def confirm(self, question: str) -> bool | None:
        return self.yes or asking.confirm(question)

    def choose(self, names: list[str]) -> int | None:
        return None if self.yes else asking.choose(names)

    def status(self, why: str) -> Status | None:
        return None if self.yes else asking.status(why)

    def goal(self) -> str | None:
        return None if self.yes else asking.line(_("What is the goal? "))


def _clipboard() -> str:
    with suppress(pyperclip.PyperclipException):
        return pyperclip.paste()
    return ""


@click.command()
@click.option(
    "--inline/--no-inline",
    default=None,
    help="The chats cannot open or write files. This is remembered.",
)
@click.option("--yes", "-y", is_flag=True, help="Ask nothing.")
@trust_option
def relay(inline: bool | None, yes: bool) -> None:
    """Take a chat's reply from the clipboard or stdin, do its step, and copy the next message.

    With nothing to read, it gives the message that is due.

    \b
    Example:
      layered relay --inline
    """
    ws = open_workspace()
    require_trust(ws)
    piped = decode(read_input("-")[0]).text if sys.stdin and not sys.stdin.isatty() else ""
    try:
        message = Relay(ws, _Terminal(yes), stopping_on_signals).step(
            piped or _clipboard(), inline=inline, is_clipboard=not piped
        )
    finally:
        show_what_waits(ws)
    if not message:
        return
    say("\n" * sys.stdout.isatty() + message.text.rstrip())
    name = word(message.window)
    try:
        pyperclip.copy(message.text)
        advice = _(
            "Copied. Paste it to the {name}, copy the reply, and run layered relay.", name=name
        )
    except pyperclip.PyperclipException:
        advice = _("Paste that to the {name}. Then: layered relay < FILE-WITH-THE-REPLY", name=name)
    say(f"\n{advice}", err=True, bold=True)
