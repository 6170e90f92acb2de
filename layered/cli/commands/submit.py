"""submit."""

from typing import Any

import click

from layered.app import requests
from layered.cli.context import is_attended, optional_workspace, time_option, warn
from layered.cli.terminal.display import say
from layered.client.api import Client, Confirmation
from layered.client.frames import Event
from layered.contracts.words import either
from layered.messages import _


@click.command()
@click.argument("url")
@click.argument("prompt")
@click.option("--agent", help="The server's agent or alias.")
@click.option("--model")
@click.option("--auto-approve", is_flag=True, help="Approve the agent's permission prompts.")
@click.option(
    "--token", envvar="LAYERED_TOKEN", help="Default: LAYERED_TOKEN, or the #token= of URL."
)
@time_option("--http-timeout", default="5m", show_default=True)
@time_option("--sse-timeout", default="10m", show_default=True)
def submit(url: str, prompt: str, token: str | None, **given: Any) -> int:
    """Have a layered or CodeCoder server do PROMPT, and print its output.

    A confirmation is asked on the terminal, or else in this workspace's inbox, or else left for the
    server's guardian.

    \b
    Example:
      layered submit http://127.0.0.1:4400 "Review the authentication module"
    """

    def confirm(asked: Confirmation) -> bool | None:
        warn(f"{asked.permission}: {asked.message}")
        if is_attended():
            return click.confirm(_("Approve?"), err=True)
        if not (ws := optional_workspace()):
            warn(_("Nobody can be asked here; waiting for an answer at the server."))
            return None
        request = requests.ask(
            ws,
            _("{url} asks: {message}", url=url.partition("#")[0], message=asked.message),
            ["approve", "reject"],
            None,
        )
        warn(_("Waiting for: {names}", names=either(request.commands)))
        return requests.wait_for_answer(ws, request).option == "approve"

    def show(event: Event) -> None:
        if event.type == "progress":
            say(str(event.data.get("message", "")), err=True, dim=True)

    token = url.partition("#token=")[2] or token
    with Client(
        url, token, http_timeout_s=given.pop("http_timeout"), sse_timeout_s=given.pop("sse_timeout")
    ) as client:
        finish = client.run(prompt, **given, confirm=confirm, on_event=show)
    say(finish.output)
    if not finish.success:
        warn(_("error: {error}", error=finish.error))
    return 0 if finish.success else 1
