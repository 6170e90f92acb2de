"""What the commands share: finding the workspace, trust, and completion of its IDs."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

import click

from layered.app import workspace
from layered.app.workspace import Workspace, shown
from layered.cli.terminal.display import request_text, say
from layered.contracts.units import seconds
from layered.errors import LayeredError
from layered.messages import N_, _


def _remember(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    if value:
        ctx.find_root().params[parameter.name or ""] = value


def _choose_workspace(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    _remember(ctx, parameter, value)
    if not ctx.resilient_parsing:
        workspace.speak_as_workspace(named_workspace(ctx))


workspace_option = click.option(
    "-w",
    "--workspace",
    metavar="DIR",
    expose_value=False,
    callback=_choose_workspace,
    is_eager=True,
    help="The workspace. Default: the nearest one.",
)


trust_option = click.option(
    "--trust",
    is_flag=True,
    expose_value=False,
    callback=_remember,
    help="Trust the workspace without asking.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
goal_option = click.option(
    "--goal",
    metavar="[GOAL]",
    is_flag=False,
    flag_value="last",
    help="Only one goal's tasks: the last, or the one with this number or these words.",
)


def split_names(values: tuple[str, ...]) -> list[str]:
    return list(
        dict.fromkeys(
            name for text in values for name in text.replace("，", ",").replace(",", " ").split()
        )
    )


def _duration(ctx: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    found = text and (seconds(text) or seconds(f"{text}s"))
    if text is not None and not found:
        raise click.BadParameter(_("write seconds, or a time such as 10m"))
    return found or None


time_option = partial(click.option, callback=_duration, metavar="TIME")


def named_workspace(ctx: click.Context | None = None) -> str | None:
    named: str | None = (ctx or click.get_current_context()).find_root().params.get("workspace")
    return named


def warn(text: str) -> None:
    say(text, err=True, fg="yellow")


def show_what_waits(ws: Workspace) -> None:
    for text in [*map(request_text, ws.ledger.requests.values()), *ws.ledger.flags.values()]:
        warn(text)


def open_workspace(ctx: click.Context | None = None) -> Workspace:
    return workspace.open_workspace(named_workspace(ctx), warn)


def optional_workspace() -> Workspace | None:
    return workspace.open_if_any(named_workspace(), warn)


def require_extra(extra: str, module: str) -> None:
    if not find_spec(module):
        fix = _("pip install '.[{extra}]' in a clone of layered", extra=extra)
        raise LayeredError(
            _("this needs the extra `{extra}`, which is not installed", extra=extra), fix=fix
        )


def is_attended() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def require_trust(ws: Workspace, *, may_ask: bool = True) -> None:
    """Stop or ask unless the workspace is trusted: it may be from somebody else's repository."""
    settings = ws.settings
    suspect = ws.control.is_suspect(ws.settings_data)
    if ws.is_trusted:
        return
    why = (
        _("its layered.toml changed while an agent worked") if suspect else _("it can run commands")
    )
    problem = _("the workspace {root} is not trusted: {why}", root=shown(ws.root), why=why)
    fix = _("read its layered.toml and its tasks, then run `layered trust` or add --trust")
    programs = [" ".join(agent.command or [agent.kind]) for agent in settings.agents.values()]
    text = N_("{root} can run its tasks' commands and its agents: {programs}")
    risk = _(text, root=ws.root, programs=programs)
    if ws.is_a_stand_in:
        text = N_("this runs the set-up and the tests of {project}, which are its own code")
        problem = risk = _(text, project=ws.project)
        fix = _("if you trust it, run `layered verify` once with --trust")
    if not click.get_current_context().find_root().params.get("trust"):
        if not may_ask or not is_attended():
            raise LayeredError(problem, fix=fix)
        click.echo(risk, err=True)
        if suspect:
            click.echo(_("Mind that {why}.", why=why), err=True)
        if not click.confirm(_("Trust it?"), err=True):
            raise LayeredError(
                _("the workspace is not trusted"), fix=_("run `layered trust` when it is")
            )
    workspace.trust(ws)


def _completer(names: Callable[[Workspace, click.Context], list[str]]) -> Any:
    def complete(ctx: click.Context, parameter: click.Parameter, incomplete: str) -> list[str]:
        with suppress(LayeredError):
            return [name for name in names(open_workspace(ctx), ctx) if name.startswith(incomplete)]
        return []

    return complete


def _options(ws: Workspace, ctx: click.Context) -> list[str]:
    request = ws.ledger.requests.get(ctx.params.get("request") or "")
    return request.options if request else []


complete_task = _completer(lambda ws, __: [*ws.ledger.open, *ws.ledger.recent])
complete_request = _completer(lambda ws, __: list(ws.ledger.requests))
complete_option = _completer(_options)
complete_agent = _completer(lambda ws, __: list(ws.settings.agents))
