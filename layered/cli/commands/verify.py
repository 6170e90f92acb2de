"""verify."""

import os
import sys
from functools import partial

import click
import msgspec

from layered.app import workspace
from layered.app.verify import hook
from layered.app.verify.verifying import Asked, base_of, home_for, verify
from layered.cli.commands.documents import read_input
from layered.cli.commands.run import stopping_on_signals
from layered.cli.context import json_option, optional_workspace, require_trust, trust_option
from layered.cli.terminal.display import say
from layered.contracts.encoding import decode
from layered.errors import LayeredError
from layered.messages import _

_progress = partial(say, err=True, dim=True)


@click.command("verify")
@click.argument("words", metavar="[WHAT WAS ASKED]", nargs=-1)
@click.option("--file", metavar="FILE", help="Read it from a task document, or from any text.")
@click.option("--issue", metavar="NUMBER", type=int, help="Read it from an issue.")
@click.option("--base", metavar="REF", help="Judge all since the merge base with REF.")
@click.option("--hook", "is_hook", is_flag=True, hidden=True)
@json_option
@trust_option
def verify_work(
    words: tuple[str, ...],
    file: str | None,
    issue: int | None,
    base: str | None,
    is_hook: bool,
    as_json: bool,
) -> int:
    """Say whether the uncommitted change does what was asked. It needs no workspace.

    Exits 0 if all held, 1 if something failed or is unknown, and 2 if it could not start.

    \b
    Example:
      layered verify "Dates can be given in ISO weeks, such as 2027-W01-5" --base main
    """
    if is_hook:
        return _answer_hook()
    if sum(map(bool, (words, file, issue))) != 1:
        raise click.UsageError(_("give what was asked in one way: in words, --file or --issue"))
    signals: list[int] = []
    try:
        home = home_for(optional_workspace())
        require_trust(home)
        if issue:
            from layered.app.forge.issues import text_of

            asked = Asked.in_words(text_of(home, issue), is_a_strangers=True)
        elif file:
            asked = Asked.in_a_file(home, *read_input(file))
        else:
            asked = Asked.in_words(decode(os.fsencode(" ".join(words))).text)
        with stopping_on_signals() as signals:
            verified = verify(home, asked, base_of(home, base), _progress, lambda: bool(signals))
    except LayeredError as error:
        error.exit_code = 130 if signals else 2
        raise
    say(msgspec.json.encode(verified).decode() if as_json else str(verified))
    return int(verified.outcome != "held")


def _answer_hook() -> int:
    """A hook that exits 2 would stop the user's prompt, so every trouble is only said."""
    if workspace.is_agent():
        return 0
    try:
        home = home_for(optional_workspace())
        require_trust(home, may_ask=False)
        answer = hook.answer(home, sys.stdin.buffer.read(), _progress)
    except LayeredError as error:
        answer = {"systemMessage": _("layered could not judge this turn: {error}", error=error)}
    click.echo(msgspec.json.encode(answer))
    return 0
