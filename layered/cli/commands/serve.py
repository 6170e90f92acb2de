"""serve."""

import socket
import threading
from typing import Any

import click
import uvicorn

from layered.app.run.running import RunOptions, lead_when_free
from layered.app.workspace import api_token
from layered.cli.commands.run import (
    branch_option,
    choose_pool,
    cluster_option,
    prepare,
    stopping_on_signals,
)
from layered.cli.context import trust_option, warn
from layered.cli.terminal.display import say
from layered.errors import LayeredError
from layered.messages import N_, _
from layered.web.app import make_app
from layered.web.gate import Access, is_loopback


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
    except OSError as error:
        text = N_("cannot listen on {host}:{port}: {strerror}")
        problem = _(
            text, host=host, port=port, strerror=str(error.strerror).partition(" (while")[0]
        )
        raise LayeredError(problem, fix=_("choose another --port or --host")) from error


@click.command()
@click.option("--port", default=4400, type=click.IntRange(0, 65535), show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--allow-remote", is_flag=True, help="Needed for a --host beyond loopback.")
@click.option(
    "--allow-host", metavar="NAME", multiple=True, help="Another name under which it is reached."
)
@click.option("--no-token", is_flag=True, help="Let every local user and program in.")
@click.option("-j", "--jobs", default=1, type=click.IntRange(1, 256), help="Lanes, as for `run`.")
@branch_option
@cluster_option
@trust_option
def serve(host: str, port: int, jobs: int, **given: Any) -> int:
    """Serve the task API and the guardian's page, and do the tasks unless something else does.

    \b
    Example:
      layered serve
    """
    is_remote = not is_loopback(host)
    if is_remote and (not given["allow_remote"] or given["no_token"]):
        raise LayeredError(
            _("{host} is reachable from other machines", host=host),
            fix=_("add --allow-remote, and keep the token"),
        )
    ws = prepare()
    stopping = threading.Event()
    make_pool = choose_pool(ws, jobs, given["cluster"], warn)
    token = None if given["no_token"] else api_token(ws)
    access = Access(token, [name.lower() for name in (host, *given["allow_host"])], is_remote)
    app = make_app(ws, access, stopping.is_set)
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3, ws="none")
    )
    with _listen(host, port) as listener:
        if is_remote:
            warn(
                _("warning: this is plain HTTP beyond loopback; the token lets anyone run commands")
            )
        shown = f"[{host}]" if ":" in host else host
        fragment = f"#token={token}" if token else ""
        say(f"http://{shown}:{listener.getsockname()[1]}/{fragment}")
        thread = threading.Thread(target=server.run, args=[[listener]], name="web")
        thread.start()
        stops = [stopping.set]
        try:
            with stopping_on_signals(lambda: [stop() for stop in stops]) as signals:
                options = RunOptions(watch=True, is_watched=True, jobs=jobs, branch=given["branch"])
                lead_when_free(ws, options, make_pool, stops, stopping, warn)
        finally:
            stopping.set()
            server.should_exit = True
            thread.join()
    return 130 if signals else 0
