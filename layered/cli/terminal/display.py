"""Words for a terminal. Whatever came from a file or an agent passes through `printable` here."""

import os
import sys
from typing import Any

import click
import msgspec
from rich.cells import cell_len

from layered.app.views.narration import MARKS, state_text
from layered.app.views.queries import Row
from layered.contracts.markdown.text import printable
from layered.contracts.wire import Request, Usage
from layered.contracts.words import word
from layered.messages import _


def say(text: str = "", *, err: bool = False, **style: Any) -> None:
    text = printable(text)
    click.echo(
        click.style(text, **style) if style and not os.environ.get("NO_COLOR") else text, err=err
    )


def say_markdown(text: str, *, err: bool = False) -> None:
    """Print Markdown: laid out on a terminal, so wide characters line up, and raw in a pipe."""
    if not (sys.stderr if err else sys.stdout).isatty():
        say(text.strip() + "\n", err=err)
        return
    from markdown_it import MarkdownIt
    from rich.console import Console
    from rich.markdown import Markdown

    # A line of its own stays one, and text in angle brackets is not dropped as HTML.
    parser = MarkdownIt("js-default").disable("image")
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = parser.parse(printable(text).replace("\n**", "  \n**"))
    Console(stderr=err).print(markdown, "")


def say_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def say_list(items: object, text: str, none: str = "", *, as_json: bool) -> None:
    """Print a list as JSON or as its text. That there is `none` is said on stderr."""
    if as_json:
        say_json(items)
    else:
        say(text or none, err=not text)


def table(rows: list[Row]) -> str:
    """Format tasks as a table.

    The title comes last, so that Chinese text cannot push a column out of line.
    """
    states = [state_text(row.state, row, row.reason) for row in rows]
    id_width = max((len(row.id) for row in rows), default=0)
    state_width = max(map(cell_len, states), default=0)
    return "\n".join(
        f"{MARKS['partial' if row.is_broken else row.state]} "
        f"{row.id:<{id_width}}  {padded(state, state_width)}  "
        f"{row.priority}  {_indent(row.depth)}{row.title}"
        for row, state in zip(rows, states, strict=True)
    )


def padded(text: str, width: int) -> str:
    """`text`, filled up to `width` columns. A Chinese character takes two."""
    return text + " " * (width - cell_len(text))


def counts_text(counts: dict[str, int]) -> str:
    found = (_("{count} {kind}", count=count, kind=word(state)) for state, count in counts.items())
    return _(", ").join(found) or _("no tasks yet")


def _indent(depth: int) -> str:
    return "  " * (depth - 1) + "└ " if depth else ""


def usage_text(calls: int, usage: Usage) -> str:
    parts = [_("1 agent call") if calls == 1 else _("{calls} agent calls", calls=calls)]
    if usage.input_tokens or usage.output_tokens:
        parts.append(
            _(
                "{input_tokens:,} tokens in, {output_tokens:,} out",
                input_tokens=usage.input_tokens or 0,
                output_tokens=usage.output_tokens or 0,
            )
        )
    cost = usage.cost_usd
    if cost:
        decimals = 2 if cost >= 0.1 else 4
        amount = f"{cost:.{decimals}f}"
        parts.append(_("${cost} reported", cost=amount))
    else:
        parts.append(_("cost unknown"))
    return _(", ").join(parts)


def request_text(request: Request, *, with_command: bool = True) -> str:
    about = _(" for {task}", task=request.task) if request.task else ""
    lines = [f"✋ {request.id}{about} ({word(request.cause or request.kind)})"]
    lines += [f"   {line}" for line in request.message.split("\n")]
    if request.grants:
        lines.append(_("   (`always` lets agents {names})", names="; ".join(request.grants)))
    if with_command and not request.rules.is_pause:
        labelled = zip(request.commands, request.options, request.option_labels(), strict=False)
        for command, option, label in labelled:
            lines.append(f"   → {command}" + ("" if label == option else f"  # {label}"))
    return "\n".join(lines)


def log_text(event: dict[str, Any]) -> str:
    """A line of the critical-event, poll or debug log."""
    if event["type"] == "critical_event":
        facts = (
            f"{key}={event.get(key)}"
            for key in ("backend", "session_id", "duration_ms", "degraded_reason")
        )
        return f"{event.get('event')}: {event.get('message')} ({', '.join(facts)})"
    if event["type"] == "poll":
        response = f" → {event['response']}" if event.get("response") else ""
        return f"{event.get('trigger')} {event.get('kind')}: {event.get('summary')}{response}"
    return msgspec.json.encode({k: v for k, v in event.items() if k not in ("type", "ts")}).decode()
