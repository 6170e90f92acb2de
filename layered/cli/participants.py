"""start, start-codex, start-claude and stop: the background participants of `discuss`."""

from functools import partial

import click

from layered.app.panels import participants
from layered.app.workspace import speak_as_workspace
from layered.cli.commands.run import stopping_on_signals
from layered.cli.context import named_workspace, trust_option
from layered.cli.main import Reporting
from layered.cli.terminal import panel
from layered.cli.terminal.discuss_live import is_mad, open_discussions, program
from layered.cli.terminal.display import say
from layered.messages import N_, _


@click.command()
@click.argument("agent")
@click.option("--model")
@click.option("--nickname", help="The participant to answer for. Default: the agent's name.")
@click.option(
    "--interval",
    default=1000,
    type=click.IntRange(10),
    metavar="MS",
    help="The poll beside file events; at most a second.",
)
@click.option("--foreground", is_flag=True, help="Stay here, and do not detach.")
@trust_option
def start(
    agent: str, model: str | None, nickname: str | None, interval: int, foreground: bool
) -> None:
    """Have an agent answer in the background, in every discussion that names it."""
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


def _for_one(command: click.Command, name: str, text: str, **argument: object) -> click.Command:
    """A command that is `command` with its argument filled in."""
    assert command.callback
    callback = partial(command.callback, **argument)
    return click.Command(name, callback=callback, params=command.params[1:], help=text)


@click.command()
@click.argument("names", nargs=-1)
def stop(names: tuple[str, ...]) -> None:
    """Stop the background participants, or those named."""
    folder = open_discussions().folders[0]
    if stopped := participants.stop(folder, [name for name in names if name != "all"]):
        say(_("Stopped {names}.", names=", ".join(stopped)))
    else:
        say(_("No participant is running."))


COMMANDS = [
    start,
    _for_one(start, "start-codex", "The same as `start codex`.", agent="codex"),
    _for_one(start, "start-claude", "The same as `start claude`.", agent="claude"),
    stop,
]


@click.group("codex-agent", cls=Reporting)
def codex_agent() -> None:
    """Have Codex answer in the background, in every discussion of `mad` that names it."""
    speak_as_workspace(None)


codex_agent.add_command(_for_one(start, "start", "Start it.", agent="codex"))
codex_agent.add_command(_for_one(stop, "stop", "Stop it.", names=("codex",)))
