"""add."""

import os
import re
from pathlib import Path
from typing import Any, get_args

import click

from layered.app.intake import importing
from layered.app.intake.submit import NewTask, check_advice, from_values, missing_inputs, submit
from layered.app.workspace import Entry, Workspace
from layered.cli.commands.documents import read_input
from layered.cli.context import (
    complete_agent,
    complete_task,
    open_workspace,
    show_what_waits,
    split_names,
)
from layered.cli.terminal import asking
from layered.cli.terminal.display import say
from layered.contracts import vocabulary
from layered.contracts.models import (
    MODES,
    PRIORITIES,
    ROLES,
    Criterion,
    Input,
    Task,
    TaskOptions,
    TestsOption,
)
from layered.errors import InvalidError, LayeredError
from layered.messages import _

_A_PLANS_NAME = re.compile(r"-|.+\.(md|markdown|txt|json)", re.IGNORECASE)
tick_option = click.option("--tick", is_flag=True, help="Tick each done task's box in the plan.")


def _type(ctx: click.Context, parameter: click.Parameter, text: str | None) -> str | None:
    if text is None or (key := vocabulary.exact("values.type", text)):
        return text and key
    raise click.BadParameter(_("write implement, draft, verify or discussion"))


@click.command()
@click.argument("title", required=False)
@click.option("--check", metavar="CMD", multiple=True, help="A command that must exit 0.")
@click.option("--criterion", multiple=True, help="A criterion in words.")
@click.option("--goal", help="What should exist afterwards.")
@click.option("--background", help="Why the task is needed.")
@click.option("--constraint", multiple=True, help="A limit on the work.")
@click.option("--input", "inputs", metavar="FILE", multiple=True, help="A file to read first.")
@click.option(
    "--type", "kind", callback=_type, help="implement (default), draft, verify or discussion."
)
@click.option(
    "--priority", type=click.Choice(PRIORITIES, case_sensitive=False), help="Default: P1."
)
@click.option(
    "--after",
    metavar="ID",
    multiple=True,
    shell_complete=complete_task,
    help="A task that must be done first.",
)
@click.option(
    "--agent",
    "--agents",
    "agent",
    shell_complete=complete_agent,
    help="Default: `agent` in the settings. a,b makes a collab.",
)
@click.option("--mode", type=click.Choice(MODES))
@click.option("--role", type=click.Choice(ROLES), help="For a collab. Default: analyzer.")
@click.option("--timeout", metavar="TIME", help="For each attempt, such as 10m.")
@click.option("--attempts", type=click.IntRange(1))
@click.option(
    "--protect", metavar="GLOB", multiple=True, help="Files that the agent must not change."
)
@click.option(
    "--tests",
    type=click.Choice(get_args(TestsOption)),
    help="It may weaken or remove tests; or it only writes tests, which must fail.",
)
@click.option(
    "--file",
    "files",
    metavar="FILE",
    multiple=True,
    help="A plan, or task documents; - reads stdin.",
)
@click.option("--reply", is_flag=True, help="Take the tasks in a chat's reply, from stdin.")
@click.option(
    "--issue", metavar="N", type=click.IntRange(1), multiple=True, help="An issue on the forge."
)
@click.option("--issues", metavar="LABEL", help="Every open issue with this label.")
@click.option("--dry-run", is_flag=True, help="Only show what the file was understood as.")
@tick_option
def add(files: tuple[str, ...], reply: bool, dry_run: bool, tick: bool, **given: Any) -> None:
    """Queue a task, and print its ID. Most options may be repeated.

    \b
    Examples:
      layered add "Fix the failing date test" --check "pytest -q"
      layered add "Document it" --after T-20260105-01 --criterion "the README has an example"
      layered add --file plan.md --dry-run
      pbpaste | layered add --reply
    """
    checks = _checks(given.pop("check"))
    numbers, label = given.pop("issue"), given.pop("issues")
    is_from_forge = bool(numbers or label)
    title = given["title"] or ""
    is_a_file = _A_PLANS_NAME.fullmatch(title) and (" " not in title or os.path.isfile(title))
    if is_a_file and sum(map(bool, given.values())) == 1:
        files = *files, given.pop("title")
    if is_from_forge and (files or reply or tick):
        raise click.UsageError(_("give issues or files, not both"))
    is_import = bool(files) or reply or is_from_forge
    is_whole = not any(given.values()) if is_import else (given["title"] or "").strip()
    if not is_whole or ((dry_run or tick) and not is_import):
        raise click.UsageError(_("give a TITLE with its options, or --file or --reply"))
    ws = open_workspace()
    if is_from_forge:
        from layered.app.forge.issues import queue_issues

        ids = _say_imported(ws, queue_issues(ws, numbers, label, checks, only_shows=dry_run))
    elif is_import:
        options = importing.Options(
            checks, tick, reply, dry_run, choose=asking.choose, may_replace=_may_replace
        )
        ids = import_files(ws, files or ("-",), options)
    else:
        new = [_from_options(ws, checks, **given)]
        try:
            ids = submit(ws, new)
        except InvalidError as error:
            if error.where:
                raise
            raise LayeredError(error.problem, fix=error.fix) from error
        _say_imported(ws, importing.Imported(new=new))
    if any(request.task in ids for request in ws.ledger.requests.values()):
        show_what_waits(ws)
    for task_id in ids:
        say(task_id)


def _may_replace(entry: Entry) -> bool:
    return bool(asking.confirm(_("Replace {id}, {title}?", id=entry.id, title=entry.title)))


def import_files(ws: Workspace, names: tuple[str, ...], options: importing.Options) -> list[str]:
    files = [
        read_input(str(path))
        for name in names
        for path in (sorted(Path(name).glob("*.md")) if Path(name).is_dir() else [name])
    ]
    return _say_imported(ws, importing.import_files(ws, files, options))


def _say_imported(ws: Workspace, imported: importing.Imported) -> list[str]:
    for text in [*imported.told, *imported.warnings]:
        say(text, err=True)
    for path in dict.fromkeys(missing_inputs(ws, imported.new)):
        text = _("warning: the input file {path} is missing; the agent will be told", path=path)
        say(text, err=True)
    for text in check_advice(ws, imported.new):
        say(text, err=True)
    return imported.ids


def _checks(commands: tuple[str, ...]) -> list[str]:
    for command in commands:
        if not command.strip() or len(command.strip().splitlines()) > 1:
            raise LayeredError(
                _("a --check must be one line"), fix=_("join commands with &&, or call a script")
            )
    return [command.strip().removeprefix("$ ") for command in commands]


def _from_options(ws: Workspace, commands: list[str], **given: Any) -> NewTask:
    checks = [Criterion(command=command) for command in commands]
    agents = split_names((given["agent"] or "",))
    task = Task(
        language=ws.language,
        title=given["title"],
        type=given["kind"] or "implement",
        priority=given["priority"] or "P1",
        background=given["background"] or "",
        goal=given["goal"] or "",
        inputs=[Input(ws.in_project(path)) for path in given["inputs"]],
        constraints=list(given["constraint"]),
        criteria=[*map(Criterion, given["criterion"]), *checks],
        options=TaskOptions(
            agent=agents[0] if len(agents) == 1 else None,
            agents=agents if len(agents) > 1 else [],
            mode=given["mode"],
            role=given["role"],
            after=[ws.entry(n).id if n.isdigit() else n for n in split_names(given["after"])],
            timeout=given["timeout"],
            attempts=given["attempts"],
            protect=list(given["protect"]),
            tests=given["tests"],
        ),
    )
    return from_values(ws, task)
