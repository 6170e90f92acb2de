"""start, start-codex, start-claude and stop: the background participants of `discuss`."""

from typing import Any

import click

from layered.app.panels import participants
from layered.app.workspace import speak_as_workspace
from layered.cli.commands.run import stopping_on_signals
from layered.cli.context import F, named_workspace, trust_option
from layered.cli.main import Reporting, use_utf8
from layered.cli.terminal import panel
from layered.cli.terminal.discuss_live import is_mad, open_discussions, program
from layered.cli.terminal.display import say
from layered.messages import N_, _


def _options(command: F) -> F:
    for option in (
        trust_option,
        click.option("--foreground", is_flag=True, help="Stay here, and do not detach."),
        click.option(
            "--interval",
            default=1000,
            type=click.IntRange(10),
            metavar="MS",
            help="The poll beside file events; at most a second.",
        ),
        click.option(
            "--nickname", help="The participant to answer for. Default: the agent's name."
        ),
        click.option("--model"),
    ):
        command = option(command)
    return command


def _start(
    agent: str, model: str | None, nickname: str | None, interval: int, foreground: bool
) -> None:
    direct = panel.open_direct_context([agent], model=model)
    folder = open_discussions().folders[0]
    name = nickname or agent
    if foreground:
        participant = participants.Participant(folder, name, agent, direct, say)
        with stopping_on_signals(participant.stop):
            participant.serve(interval / 1000)
    elif pid := participants.served(folder).get(name):
        say(_("{name} is served already (PID {pid}).", name=name, pid=pid))
    else:
        workspace = named_workspace()
        arguments = ["-w", workspace, "discuss"] if workspace else ["discuss"]
        if is_mad():
            arguments.append("--mad")
        arguments += [
            "start",
            agent,
            "--foreground",
            f"--nickname={name}",
            f"--interval={interval}",
        ]
        if model:
            arguments.append(f"--model={model}")
        pid = participants.launch(folder, name, arguments)
        said = N_("{name} now answers in {folder} (PID {pid}). `{program} stop {name}` ends it.")
        say(_(said, name=name, folder=folder, pid=pid, program=program()))


@click.command()
@click.argument("agent")
@_options
def start(**given: Any) -> None:
    """Have an agent answer in the background, in every discussion that names it."""
    _start(**given)


def _start_of(agent: str) -> click.Command:
    @click.command(f"start-{agent}", help=f"The same as `start {agent}`.")
    @_options
    def command(**given: Any) -> None:
        _start(agent, **given)

    return command


@click.command()
@click.argument("names", nargs=-1)
def stop(names: tuple[str, ...]) -> None:
    """Stop the background participants, or those named."""
    stopped = participants.stop(
        open_discussions().folders[0], [name for name in names if name != "all"]
    )
    say(
        _("Stopped {names}.", names=", ".join(stopped))
        if stopped
        else _("No participant is running.")
    )


COMMANDS = [start, _start_of("codex"), _start_of("claude"), stop]


@click.group("codex-agent", cls=Reporting, context_settings={"help_option_names": ["-h", "--help"]})
def codex_agent() -> None:
    """Have Codex answer in the background, in every discussion of `mad` that names it."""
    use_utf8()
    speak_as_workspace(None)


@codex_agent.command("start")
@_options
def start_codex(**given: Any) -> None:
    """Start it."""
    _start("codex", **given)


@codex_agent.command("stop")
@click.pass_context
def stop_codex(ctx: click.Context) -> None:
    """Stop it."""
    ctx.invoke(stop, names=("codex",))
