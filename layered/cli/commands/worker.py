"""worker."""

import re
import socket
import time

import click

from layered.cli.commands.run import prepare, stopping_on_signals
from layered.cli.context import require_extra, trust_option, warn
from layered.cli.terminal.display import say
from layered.errors import LayeredError
from layered.messages import N_, _


@click.command()
@click.option("--cluster", required=True, metavar="HOST:PORT", help="The Temporal server.")
@click.option("--slots", default=1, type=click.IntRange(1, 256), help="How many tasks at a time.")
@click.option("--name", help="Shown beside its tasks. Default: this machine's name.")
@trust_option
def worker(cluster: str, slots: int, name: str | None) -> int:
    """Do the tasks of `layered run --cluster`, with this machine's agents and logins.

    Start it in a clone of the project. Whoever can reach the Temporal namespace can run
    commands here.

    \b
    Example:
      layered worker --cluster 10.0.0.5:7233 --slots 4
    """
    require_extra("cluster", "temporalio")
    from layered.cluster.worker.service import Worker

    if not re.fullmatch(r"\w[\w.-]{0,63}", name := name or socket.gethostname()):
        raise LayeredError(
            _("{name!r} cannot be a worker's name", name=name), fix=_("give --name one short word")
        )
    ws = prepare()
    serving = Worker(ws, cluster, name, slots, lambda text: say(f"{time.strftime('%X')} {text}"))
    for agent in sorted(ws.settings.agents.keys() - serving.card.agents):
        text = N_("warning: the program of the agent {agent} was not found; `layered doctor` helps")
        warn(_(text, agent=agent))
    agents = ", ".join(serving.card.agents) or _("no agent, so only checks")
    with stopping_on_signals(serving.stop) as signals:
        text = N_("{name} takes {slots} at a time from {cluster}, with {agents}.")
        say(_(text, name=name, slots=slots, cluster=cluster, agents=agents), err=True)
        serving.serve()
    return 130 if signals else 0
