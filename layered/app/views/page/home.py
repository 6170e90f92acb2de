"""The page's home: what happened, and what to do now. Its cost does not grow with history."""

import time
from itertools import islice
from typing import Any

from layered.app.guardian import spending
from layered.app.panels import discussions
from layered.app.views.page.index import TaskIndex, TaskLine
from layered.app.views.surroundings import standing_of

_MOST_SHORT = 30  # The rest are found by their filter.
_MOST_DRAWN = 30


def home(index: TaskIndex) -> dict[str, Any]:
    ws, ledger = index.ws, index.ws.ledger
    counts = index.counts()
    blocked = ledger.blocked()
    recent = list(islice(reversed(index.ended.values()), _MOST_DRAWN))
    branch = ledger.gathering.branch or next(reversed(ledger.gathered), None)
    goal = ledger.goals.get("")
    forums = discussions.Discussions.of(ws, with_home=False).all()[-5:]
    started = [line for line in [*recent, *index.open.values()] if line.started]
    return {
        "now": time.time(),
        "headline": standing_of(ws, len(index.short), counts.get("new", 0)),
        "goal": goal and {"text": goal.text, "is_met": goal.achieved},
        "is_paused": bool(ledger.halt),
        "branch": branch,
        "pull_request": ledger.pull_requests.get(branch or ""),
        "counts": counts,
        "next_to_review": next(index.to_review(), None),
        "short": list(islice(reversed(index.short.values()), _MOST_SHORT)),
        "blocked": [
            {"task": index.open[name], "cause": index.get(cause)}
            for name, cause in islice(blocked.items(), _MOST_SHORT)
            if name in index.open
        ],
        "running": [index.open[entry.id] for entry in ledger.under_way()],
        "graph": _linked(index, [*islice(index.open.values(), _MOST_DRAWN), *recent]),
        "timeline": sorted(started, key=lambda line: line.started)[-15:],
        "budget": spending.current(ws).to_json(),
        "agents": list(ws.settings.agents),
        "discussions": [discussions.facts(forum) for forum in reversed(forums)],
    }


def _linked(index: TaskIndex, lines: list[TaskLine]) -> list[TaskLine]:
    """Those of the tasks that have a dependency, and what they depend on."""
    later = [line for line in lines if line.after][:_MOST_DRAWN]
    names = {name for line in later for name in (line.id, *line.after[:8])}
    return [line for name in sorted(names) if (line := index.get(name))]
