"""Any OpenAI-compatible chat endpoint, streamed. It has no tools, so it only reads and answers."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from layered.agents.adapters.pump import pumped
from layered.agents.failures import classify
from layered.agents.inputs import input_texts
from layered.agents.messages import JsonObject
from layered.agents.protocol import LONGEST_REPLY, Failure
from layered.agents.turn import Turn
from layered.contracts.markdown.text import fence
from layered.contracts.wire import Usage
from layered.messages import _


def converse(turn: Turn) -> None:
    if turn.call.role == "work":
        fix = _("give the task another agent; this one can discuss, collab, review and plan")
        raise Failure("unavailable", _("an openai agent has no tools to work with"), fix)
    finish = ""
    for data in pumped(turn, _events(_request(turn), turn.call.timeout_s)):
        if data.strip() == "[DONE]":
            finish = finish or "stop"
            break
        try:
            chunk: JsonObject = json.loads(data, object_hook=JsonObject)
        except ValueError:
            continue
        if isinstance(chunk, JsonObject):
            finish = _take(turn, chunk) or finish
    if finish != "stop":
        finish = finish or _("the stream ended")
        raise Failure("error", _("the model's reply was cut off ({finish})", finish=finish))


def _take(turn: Turn, chunk: JsonObject) -> str:
    if chunk.get("error"):
        error = chunk.part("error")
        message = error.text("message") or chunk.text("error")
        raise classify(_("the endpoint"), message, error.count("code"), error.text("code"))
    if usage := chunk.part("usage"):
        turn.reply.usage = Usage(
            usage.count("prompt_tokens"), usage.count("completion_tokens"), usage.amount("cost")
        )
    choice = next(iter(chunk.parts("choices")), JsonObject())
    delta = choice.part("delta")
    turn.stream(delta.text("reasoning_content") or delta.text("reasoning"), reasoning=True)
    turn.stream(delta.text("content"))
    turn.reply.text = (turn.reply.text + delta.text("content"))[-LONGEST_REPLY:]
    return choice.text("finish_reason")


def _request(turn: Turn) -> dict[str, Any]:
    settings = turn.settings
    variable = settings.key_variable
    key = {**os.environ, **settings.env}.get(variable, "")
    if variable and not key:
        problem = _("{variable} is not set", variable=variable)
        raise Failure("unavailable", problem, _("set it to the API key"))
    texts = input_texts(turn.brief.inputs, turn.folder, turn.clean)  # It cannot open them.
    files = [f"The file {name}:\n{fence(text)}\n\n" for name, text in texts if text is not None]
    body = {
        "model": settings.model,
        "messages": [{"role": "user", "content": "".join(files) + turn.call.prompt}],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return {"url": f"{settings.address}/chat/completions", "json": body, "headers": headers}


def _events(request: dict[str, Any], timeout_s: float) -> Iterator[str]:
    import httpx2

    no_connection = httpx2.ConnectError, httpx2.ConnectTimeout
    try:
        timeout = httpx2.Timeout(timeout_s + 5, connect=10)
        with httpx2.stream("POST", **request, timeout=timeout) as response:
            if not response.is_success:
                said = next(response.iter_text(2000), "")
                raise classify(_("the endpoint"), said, response.status_code)
            response.headers["content-type"] = "text/event-stream"  # Some servers say otherwise.
            yield from (frame.data for frame in httpx2.EventSource(response))
    except (*no_connection, httpx2.InvalidURL, httpx2.UnsupportedProtocol) as error:
        is_local = re.match(r"\w+://(localhost|127\.|\[::1\])", request["url"])
        if isinstance(error, no_connection) and not is_local:
            raise classify(_("the endpoint"), str(error), None, "connection_failed") from error
        problem = _("it cannot be reached: {error}", error=error)
        raise Failure("unavailable", problem, _("start it, or correct `base_url`")) from error
    except httpx2.HTTPError as error:
        raise Failure("error", _("the connection failed: {error}", error=error)) from error
