"""Events and states in words, for every front door."""

import time
from typing import Any

import msgspec

from layered.contracts.markdown.text import shorten
from layered.contracts.models import ProofState
from layered.contracts.wire import Assurance
from layered.state.marks import Ended, notes_on

MARKS = {
    "done": "✅",
    "partial": "⚠️",
    "failed": "❌",
    "cancelled": "🚫",
    "running": "🟢",
    "waiting": "✋",
    "blocked": "⛔",
    "queued": "⏳",
}
_DOING = {"review": "reviewing", "plan": "planning"}
_NOTES = {"unknown": "proof unknown", "tests_changed": "tests changed"}
_ASSURANCES = {"claimed": "claimed only", "accepted": "accepted by you"}


class _Ending(msgspec.Struct):
    assurance: Assurance | None = None
    proof: ProofState | None = None
    tests_changed: bool = False
    is_reviewed: bool = False


def moment(when: float) -> str:
    return time.strftime(
        "%H:%M:%S" if when - time.time() < 20 * 3600 else "%b %d %H:%M", time.localtime(when)
    )


def state_text(state: str, task: Ended, reason: str = "") -> str:
    said = [_ASSURANCES.get(task.assurance or "", task.assurance)]
    said += [_NOTES.get(note, note) for note in notes_on(task)]
    note = ", ".join(dict.fromkeys(filter(None, said))) or reason.replace("_", " ")
    return f"{state} ({note})" if note else state


def event_text(event: dict[str, Any]) -> str | None:
    """One line for a line of a task's events, or None for one that only the program needs."""
    match event:
        case {"type": "progress", "kind": "text" | "reasoning", "text": text}:
            return f"  {'│' if event['kind'] == 'text' else '┊'} {text}"
        case {"type": "progress", "kind": "tool", "text": text}:
            return f"  ⚙ {text}"
        case {"type": "progress", "kind": "warning", "text": text}:
            return f"  warning: {text}"
        case {"type": "progress", "text": text}:
            return f"  {text}"
        case {"type": "poll", "summary": summary} if event.get("trigger") != "event":
            return f"  {summary}"
        case {"type": "added", "title": title}:
            return f"queued: {title}"
        case {"type": "edited"}:
            return "its text was edited"
        case {"type": "dispatched", "lane": lane}:
            return f"handed out in lane {lane}"
        case {"type": "placed", "worker": worker}:
            return f"on the worker {worker}"
        case {"type": "attempted", "attempt": attempt}:
            return f"attempt {attempt}"
        case {"type": "called", "agent": agent, "role": role}:
            return f"  {agent} is {_DOING.get(role, 'working')}"
        case {"type": "surveyed", "checks": [*checks]} if checks:
            return f"before any work: {'; '.join(checks)}"
        case {"type": "planned", "status": "disputed", "notes": [first, *_]}:
            return f"the planner says met, but {shorten(first, 200)}"
        case {"type": "planned", "status": status}:
            return f"planned; the goal is {status}"
        case {"type": "verdict", "commit": _}:
            return "  checked on its branch; waiting to land"
        case {"type": "rebuffed", "why": why}:
            return f"not landed: {why.partition(chr(10))[0]}"
        case {"type": "rested", "agent": agent, "until": until, "is_outage": True}:
            return f"{agent} cannot reach its model, and rests until {moment(until)}"
        case {"type": "rested", "agent": agent, "until": until}:
            return f"{agent} hit a limit, and rests until {moment(until)}"
        case {"type": "returned", "agent": agent, "error": error}:
            return f"  {agent} failed: {error}"
        case {"type": "released", "reason": reason}:
            return f"back in the queue: {reason}"
        case {"type": "asked", "request": {"id": name, "message": message}}:
            return f"✋ {name}: {shorten(str(message), 300)}"
        case {"type": "answered", "request": name, "option": option}:
            return f"{name} answered: {option} {event.get('text', '')}".strip()
        case {"type": "flagged", "message": message}:
            return str(message)
        case {"type": "settled", "status": status} if status in MARKS:
            why = f": {event['output']}" if event.get("output") and status != "done" else ""
            return f"{MARKS[status]} {state_text(status, msgspec.convert(event, _Ending))}{why}"
        case {"type": "retried" | "accepted" as what}:
            return f"{what} by the guardian"
    return None
