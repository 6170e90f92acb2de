"""The branch on which a run gathers its work, so that the user's checkout is left alone."""

import re
import time
from collections.abc import Callable

from layered.checkout import target
from layered.checkout.checkout import git_top
from layered.errors import LayeredError
from layered.git import branches, objects
from layered.git.repository import succeeds
from layered.messages import _
from layered.state.ledger import Ledger
from layered.state.lines import Gathering
from layered.store.workspace import Workspace


def name_for(ledger: Ledger, pattern: str, today: str) -> str:
    """The pattern with `{date}` and `{goal}` filled in. Work that goes on keeps its branch."""
    last, goal = ledger.gathering, ledger.goals.get("")
    is_open = goal is not None and not goal.achieved and not goal.stopped
    has_new_goal = goal is not None and goal.seq > last.seq
    was_cut_short = any(e.began_seq or e.added_seq < last.seq for e in ledger.open.values())
    if last.pattern == pattern and not has_new_goal and (is_open or was_cut_short):
        return last.branch
    subject = goal.text if goal and is_open else next((e.title for e in ledger.queue()), "")
    words = "-".join(re.findall(r"\w+", subject.lower())[:6])[:40].strip("-")
    return pattern.replace("{date}", today).replace("{goal}", words or "work")


def gather_on(ws: Workspace, pattern: str | None, say: Callable[[str], None]) -> None:
    """Make the run's branch if it is new, and record it. With no pattern, there is none."""
    ledger = ws.refresh()
    if not pattern:
        if ledger.gathering.branch:
            ws.record(Gathering())
        return
    name = name_for(ledger, pattern, time.strftime("%Y-%m-%d"))
    top = git_top(ws.project)
    if not top or not (head := objects.resolve(top, "HEAD")):
        raise LayeredError(_("a branch needs a git repository with a commit"))
    if "{" in name or not succeeds(top, "check-ref-format", "--branch", name):
        fix = _("give a name such as {example}", example="layered/{date}-{goal}")
        raise LayeredError(_("{name!r} cannot be a branch", name=name), fix=fix)
    is_new = name not in branches.look_up(top, name)
    if is_new:
        branches.move(top, name, "", head)
    target.claim(top, name)
    base = branches.current(top) if is_new else None
    ws.record(Gathering(name, pattern, base or ""))
    say(_("Work lands on the branch {name}.", name=name))
