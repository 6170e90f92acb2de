"""Delivers one notice. Each sender may block: it has a thread to itself."""

import json
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from layered import __version__
from layered.agents.messages import JsonObject, Rpc
from layered.agents.protocol import Failure
from layered.app.notify.outbox import Notice
from layered.messages import N_, _
from layered.settings.schema import NotifierSettings
from layered.system.process import Supervisor

_TIMEOUT_S = 15
_OLDER_NAMES = "message", "project_root_path", "is_markdown", "predefined_options"
_NEWER_NAMES = "brief", "workspace", "render_markdown", "choices"
_CHOSEN = "选择的选项:"
_CUSTOM = "用户选择了自定义要求"
_CUSTOM_WORDS = "用户最终要求:"
_NO_ANSWER = ("用户取消了操作", "用户未提供任何内容")


@dataclass(frozen=True, slots=True)
class Delivery:
    notice: Notice
    settings: NotifierSettings
    project: Path
    supervisor: Supervisor
    is_unwanted: Callable[[], bool]  # The run has ended, or the request was answered elsewhere.
    sent: dict[str, Any] = field(default_factory=dict)  # For the debug log.

    def tick(self, deadline: float | None = None) -> None:
        if self.is_unwanted() or (deadline and time.monotonic() > deadline):
            raise Failure("timeout", _("it did not finish in time"))

    def payload(self) -> dict[str, Any]:
        notice = self.notice
        fields = {"task": notice.task or None, "kind": notice.kind, "title": notice.title}
        self.sent.update(fields, text=notice.message, request=msgspec.to_builtins(notice.request))
        return self.sent


def webhook(delivery: Delivery) -> None:
    import httpx2

    settings = delivery.settings
    headers = {name: os.path.expandvars(text) for name, text in settings.headers.items()}
    try:
        response = httpx2.post(
            settings.url, json=delivery.payload(), headers=headers, timeout=_TIMEOUT_S
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Failure("error", type(error).__name__) from error  # The URL may be a secret.
    if response.is_error:
        raise Failure("error", _("it answered {status_code}", status_code=response.status_code))
    if refusal := _refusal_in(response.content):
        hint = _('for a chat service, use kind = "apprise"')
        wording = N_("it answered {status_code}, but with {refusal}; {hint}")
        raise Failure(
            "error",
            _(wording, status_code=response.status_code, refusal=refusal, hint=hint),
        )


def _refusal_in(body: bytes) -> str:
    """Feishu, DingTalk, WeCom and Slack refuse a message with 200, and say so in the body."""
    with suppress(ValueError, RecursionError):
        reply = json.loads(body, object_hook=JsonObject)
        if isinstance(reply, JsonObject):
            said = reply.text("errmsg") or reply.text("msg") or reply.text("error")
            number = reply.count("errcode") or reply.count("code") or 0
            if number and number not in range(200, 300):
                return _("the error code {number} {said}", number=number, said=said).strip()
            if reply.get("ok") is False:
                return _("the error {said}", said=said).strip()
    return ""


def apprise(delivery: Delivery) -> None:
    try:
        import apprise as library
    except ImportError as error:
        raise Failure("error", _("it needs the extra `notify`: pip install '.[notify]'")) from error
    services = library.Apprise()
    # Its errors would quote the URL, which is a secret.
    logging.getLogger("apprise").propagate = False
    if not services.add(os.path.expandvars(delivery.settings.url)):
        raise Failure("error", _("Apprise does not understand its URL"))
    notice = delivery.notice
    body = notice.message
    if notice.request:
        body += "".join(f"\n\n`{command}`" for command in notice.request.commands)
    delivery.payload()
    if not services.notify(body, notice.title, body_format=library.NotifyFormat.MARKDOWN):
        raise Failure("error", _("the service did not take the message"))


def command(delivery: Delivery) -> None:
    """Run the notifier's command, with the notice as JSON on its stdin.

    The text is only ever a whole argument, or stdin: it never passes through a shell.
    """
    notice = delivery.notice
    texts = {"{title}": notice.title, "{message}": notice.message[:4000]}
    argv = [
        texts[word].lstrip("-") if word in texts else word for word in delivery.settings.command
    ]
    tick = partial(delivery.tick, time.monotonic() + _TIMEOUT_S)
    with delivery.supervisor.start(argv, delivery.project, os.environ, tick) as child:
        child.send(json.dumps(delivery.payload()).encode() + b"\n", last=True)
        while child.read():
            pass
    if child.code:
        raise Failure("error", _("it exited with code {code}", code=child.code))


def zhi(delivery: Delivery) -> tuple[str, str] | None:
    """Show the notice in zhi's window, and block until the person closes the window.

    Returns the option that they chose and the text that they typed, or None for no answer.
    """
    argv = delivery.settings.command
    project = delivery.project
    with delivery.supervisor.start(argv, project, os.environ, delivery.tick) as child:
        rpc = Rpc(child, lambda method, params: {} if method == "ping" else None)
        client = {"name": "layered", "version": __version__}
        rpc.request(
            "initialize",
            {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client},
        )
        rpc.notify("notifications/initialized")
        offered = rpc.request("tools/list", {}).parts("tools")
        tools = [tool for tool in offered if tool.text("name").endswith("zhi")]
        if not tools:
            raise Failure("error", _("the server has no tool named zhi"))
        delivery.sent.update(_arguments(tools[0], delivery.notice, project))
        result = rpc.request(
            "tools/call", {"name": tools[0].text("name"), "arguments": delivery.sent}
        )
    text = "\n".join(part.text("text") for part in result.parts("content")).strip()
    if result.get("isError"):
        raise Failure("error", text)
    return read_zhi_answer(text)


def _arguments(tool: JsonObject, notice: Notice, project: Path) -> dict[str, Any]:
    """Build the arguments of the zhi tool, under the names that this version of it uses."""
    is_newer = "brief" in tool.part("inputSchema").part("properties")
    text, folder, markdown, choices = _NEWER_NAMES if is_newer else _OLDER_NAMES
    arguments: dict[str, Any] = {text: notice.message, folder: str(project), markdown: True}
    if request := notice.request:
        options = [option for option in request.labels or request.options if option != "reply"]
        if options:
            arguments[choices] = options
    return arguments


def read_zhi_answer(text: str) -> tuple[str, str] | None:
    """Split zhi's reply into the chosen option and the typed text. None if the person gave none.

    Several options at once are no answer: they stay joined, and so match no option.
    """
    if not text or text.startswith(_NO_ANSWER):
        return None
    if text.startswith(_CUSTOM):  # The choice that zhi adds to every list.
        words = text.partition(_CUSTOM_WORDS)[2].strip()
        return (words, "") if words else None
    if not text.startswith(_CHOSEN):
        return text, ""
    chosen, __, rest = text.removeprefix(_CHOSEN).partition("\n")
    return chosen.strip(), rest.strip()


SENDERS: dict[str, Callable[[Delivery], tuple[str, str] | None]] = {
    "zhi": zhi,
    "webhook": webhook,
    "command": command,
    "apprise": apprise,
}
