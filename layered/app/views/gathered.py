"""Finished work that waits on a run's branch, or on an integration branch."""

import shlex

from layered.checkout.commits import target
from layered.errors import InvalidError
from layered.git.repository import git_top
from layered.messages import _
from layered.store.control import tree_lock
from layered.store.workspace import Workspace


def waiting_tip(ws: Workspace) -> target.Tip | None:
    if not (top := git_top(ws.project)):
        return None
    entries = [*ws.ledger.last_ended(), *ws.ledger.open.values()]
    branches = {entry.onto for entry in entries if entry.landings}
    tips = (target.gathering(top, target.home_of(top, onto)) for onto in branches)
    return next(filter(None, tips), None)


def has_work_to_propose(ws: Workspace) -> bool:
    """Whether the run's branch has work that stands, and that is neither proposed nor merged."""
    ledger, top = ws.ledger, git_top(ws.project)
    branch = ledger.gathering.branch
    if not top or not branch or branch in ledger.pull_requests:
        return False
    landed = (entry for entry in ledger.last_ended() if entry.onto == branch and entry.has_landed)
    return any(landed) and target.home_of(top, branch) == branch


def gathering_note(ws: Workspace) -> str | None:
    """What to tell the guardian while finished work waits on an integration branch."""
    if not (tip := waiting_tip(ws)):
        return None
    return _(
        "Your checkout was in the way, so finished work is on the branch "
        "{integration}. On {branch}, with your changes committed, run: git "
        "merge {argument}",
        integration=tip.integration,
        branch=tip.branch or _("your branch"),
        argument=shlex.quote(tip.integration or ""),
    )


def take_in_gathered(ws: Workspace) -> None:
    """Fast-forward the user's branch to the work that waits, if nothing is in the way now."""
    if tip := waiting_tip(ws):
        with tree_lock(ws.project).held(wait_s=2) as is_ours:
            if is_ours:
                target.take_in(ws.top, tip)
    if note := gathering_note(ws):
        raise InvalidError(note)
