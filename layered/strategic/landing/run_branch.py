"""The branch on which a run gathers its work, so that the user's checkout is left alone."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from layered.checkout.commits import target
from layered.errors import LayeredError
from layered.git import branches, objects
from layered.git.repository import git_top, succeeds
from layered.messages import _
from layered.state.entries import Goal
from layered.state.ledger import Ledger
from layered.state.lines import Gathering
from layered.store.workspace import Workspace


def goes_on(ledger: Ledger) -> bool:
    """Whether the last run on a branch has left work that can still be done."""
    last, goal, blocked = ledger.gathering, ledger.goals.get(""), ledger.blocked()
    if not last.branch or (goal and goal.seq > last.seq):
        return False
    left = (e for e in ledger.open.values() if e.id not in blocked)
    return _is_open(goal) or any(e.onto == last.branch or e.added_seq < last.seq for e in left)


def _is_open(goal: Goal | None) -> bool:
    return goal is not None and not goal.achieved and not goal.stopped


def name_for(ledger: Ledger, pattern: str | None, today: str) -> str:
    """The pattern with `{date}` and `{goal}` filled in. Work that goes on keeps its branch."""
    last, goal = ledger.gathering, ledger.goals.get("")
    if (not pattern or pattern == last.pattern) and goes_on(ledger):
        return last.branch
    subject = goal.text if goal and _is_open(goal) else next((e.title for e in ledger.queue()), "")
    words = "-".join(re.findall(r"\w+", subject.lower())[:6])[:40].strip("-")
    return (pattern or "").replace("{date}", today).replace("{goal}", words or "work")


def gather_on(ws: Workspace, pattern: str | None, say: Callable[[str], None]) -> None:
    """Make the run's branch if it is new, and record it."""
    ledger = ws.refresh()
    name = name_for(ledger, pattern, time.strftime("%Y-%m-%d"))
    if not pattern and not (name and name in branches.look_up(ws.project, name)):
        if ledger.gathering.branch:
            ws.record(Gathering())
        return
    top = git_top(ws.project)
    if not top or not (head := objects.head(top)):
        raise LayeredError(_("a branch needs a git repository with a commit"))
    if "{" in name or not succeeds(top, "check-ref-format", "--branch", name):
        fix = _("give a name such as {example}", example="layered/{date}-{goal}")
        raise LayeredError(_("{name!r} cannot be a branch", name=name), fix=fix)
    is_new = name not in branches.look_up(top, name)
    if is_new:
        _require_room_for(top, name)
        branches.move(top, name, "", head)
    target.claim(top, name)
    base = branches.current(top) if is_new else None
    ws.record(Gathering(name, pattern or ledger.gathering.pattern, base or ""))
    say(_("Work lands on the branch {name}.", name=name))


def _require_room_for(top: Path, name: str) -> None:
    """Git keeps branches as files, so `night` and `night/late` cannot both exist."""
    for other in branches.look_up(top, name.partition("/")[0]):
        if name.startswith(f"{other}/") or other.startswith(f"{name}/"):
            raise LayeredError(
                _("git cannot have a branch {name} beside {other}", name=name, other=other),
                fix=_("give a name such as {example}", example=f"{name.replace('/', '-')}-2"),
            )
