"""Opens the project with all the work that is done, for the planner and for checks at the end."""

from layered.checkout.checkout import Checkout, keeps_work_out
from layered.checkout.commits import target
from layered.checkout.worktrees.worktree import Worktree
from layered.checks.runnable import awaits_set_up
from layered.contracts.wire import Port
from layered.environment import Environment
from layered.git import branches, objects
from layered.git.repository import QUIET, succeeds
from layered.store.workspace import Workspace
from layered.system.process import Supervisor


def as_it_stands(
    ws: Workspace, port: Port, supervisor: Supervisor, task_id: str, attempt: int
) -> tuple[Checkout, Environment]:
    """The user's checkout or, while work gathers on another branch, a tree of that branch."""
    tree = Worktree(ws, "_plan")
    top = tree.repository
    tip = target.gathering(top, branches.current(top))
    branch = ws.ledger.gathering.branch
    if branch or (keeps_work_out(ws.project, ws.settings) and objects.head(top)):
        tip = target.tip_of(top, branch or branches.current(top))
    checkout = tree if tip else Checkout(ws.project, ws.root)
    environment = checkout.environment(ws.settings, port, supervisor, task_id, attempt)
    if tip:
        tree.reset_to(tip.commit)
        # With the guardian's newer commits, if they fit.
        merge = *QUIET, "merge", "-q", "--no-edit", "--no-gpg-sign", tip.users.commit
        if not succeeds(tree.top, *merge):
            tree.reset_to(tip.commit)
    if tip or checkout.has_state(ws.settings) or awaits_set_up(ws.settings, ws.project):
        checkout.set_up(environment)
    return checkout, environment
