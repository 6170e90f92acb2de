"""Events and states in words, for every front door."""

import time
from typing import Any

import msgspec

from layered.contracts.markdown.text import shorten
from layered.contracts.words import word
from layered.messages import N_, _, spoken_language
from layered.state.marks import Grounds

MARKS = {
    "done": "✅",
    "partial": "⚠️",
    "failed": "❌",
    "cancelled": "🚫",
    "undone": "↩️",
    "running": "🟢",
    "waiting": "✋",
    "blocked": "⛔",
    "queued": "⏳",
}
_DOING = {
    "review": N_("{agent} is reviewing"),
    "exam": N_("{agent} is examining"),
    "plan": N_("{agent} is planning"),
}


def moment(when: float) -> str:
    return time.strftime(
        "%H:%M:%S" if when - time.time() < 20 * 3600 else _("%b %d %H:%M"), time.localtime(when)
    )


def state_text(state: str, task: Grounds, reason: str = "") -> str:
    note = _(", ").join(task.said(spoken_language())) or word(reason)
    return f"{word(state)} ({note})" if note else word(state)


def event_text(event: dict[str, Any]) -> str | None:
    """One line for a line of a task's events, or None for one that only the program needs."""
    match event:
        case {"type": "progress", "kind": "text" | "reasoning", "text": text}:
            return f"  {'│' if event['kind'] == 'text' else '┊'} {text}"
        case {"type": "progress", "kind": "tool", "text": text}:
            return f"  ⚙ {text}"
        case {"type": "progress", "kind": "warning", "text": text}:
            return _("  warning: {text}", text=text)
        case {"type": "progress", "text": text}:
            return f"  {text}"
        case {"type": "poll", "summary": summary} if event.get("trigger") != "event":
            return f"  {summary}"
        case {"type": "added", "title": title}:
            return _("queued: {title}", title=title)
        case {"type": "edited"}:
            return _("its text was edited")
        case {"type": "dispatched", "lane": lane}:
            return _("handed out in lane {lane}", lane=lane)
        case {"type": "placed", "worker": worker}:
            return _("on the worker {worker}", worker=worker)
        case {"type": "attempted", "attempt": attempt}:
            return _("attempt {attempt}", attempt=attempt)
        case {"type": "called", "agent": agent, "role": role}:
            return "  " + _(_DOING.get(role, N_("{agent} is working")), agent=agent)
        case {"type": "surveyed", "checks": [*checks]} if checks:
            return _("before any work: {names}", names="; ".join(checks))
        case {"type": "planned", "status": "disputed", "notes": [first, *_]}:
            return _("the planner says met, but {first}", first=shorten(first, 200))
        case {"type": "planned", "status": status}:
            return _("planned; the goal is {status}", status=word(status))
        case {"type": "verdict", "commit": _}:
            return _("  checked on its branch; waiting to land")
        case {"type": "rebuffed", "why": why}:
            return _("not landed: {why}", why=why.partition(chr(10))[0])
        case {"type": "rested", "agent": agent, "until": until, "is_outage": True}:
            return _(
                "{agent} cannot reach its model, and rests until {until}",
                agent=agent,
                until=moment(until),
            )
        case {"type": "rested", "agent": agent, "until": until}:
            return _(
                "{agent} hit a limit, and rests until {until}", agent=agent, until=moment(until)
            )
        case {"type": "returned", "agent": agent, "error": error}:
            return _("  {agent} failed: {error}", agent=agent, error=error)
        case {"type": "released", "reason": reason}:
            return _("back in the queue: {reason}", reason=reason)
        case {"type": "asked", "request": {"id": name, "message": message}}:
            return f"✋ {name}: {shorten(str(message), 300)}"
        case {"type": "answered", "request": name, "option": option}:
            return _(
                "{name} answered: {option} {text}",
                name=name,
                option=option,
                text=event.get("text", ""),
            ).strip()
        case {"type": "flagged", "message": message}:
            return str(message)
        case {"type": "settled", "status": status} if status in MARKS:
            why = f": {event['output']}" if event.get("output") and status != "done" else ""
            return f"{MARKS[status]} {state_text(status, msgspec.convert(event, Grounds))}{why}"
        case {"type": "told", "text": text}:
            return _("the guardian says: {text}", text=text)
        case {"type": "heard"}:
            return _("the guardian's note has reached the agent")
        case {"type": "undone"}:
            return "↩️ " + ": ".join(filter(None, [word("undone"), event.get("reason")]))
        case {"type": "kept"}:
            return _("kept by the guardian")
        case {"type": "paused"}:
            return _("paused: running tasks end, and no more start")
        case {"type": "resumed"}:
            return _("resumed")
        case {"type": "retried", "is_redo": True}:
            return _("sent back by the guardian")
        case {"type": "retried"}:
            return _("retried by the guardian")
        case {"type": "accepted"}:
            return _("accepted by the guardian")
    return None
