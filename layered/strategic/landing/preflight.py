"""Finds out, before any agent is paid, whether work in a worktree could pass and land."""

import os
from collections.abc import Callable
from contextlib import closing

from layered.checkout.checkout import Checkout, keeps_work_out
from layered.checkout.commits import target
from layered.checkout.tracking.ignored import ignored_in
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.pool import TreePool
from layered.checkout.worktrees.worktree import Worktree
from layered.checks.commands import checks_for
from layered.checks.gate import Gate
from layered.checks.gather import of_checks
from layered.checks.proof.runs import Baseline
from layered.contracts.markdown.text import shorten
from layered.dispatch import local
from layered.dispatch.losses import judge_or_pause
from layered.environment import CommandRun
from layered.errors import SetupError
from layered.git import objects
from layered.git.index import Index
from layered.git.repository import storable
from layered.messages import N_, _
from layered.store.workspace import Workspace


def uncommitted(ws: Workspace) -> list[str]:
    """The user's changes that no worktree will see."""
    checkout = Checkout(ws.project, ws.root)
    tracker = checkout.tracker()
    home = os.path.relpath(ws.root, checkout.top) + "/"
    names = Index(checkout.top).status(tracker.records_patterns()).committed
    return [storable(n) for n in names if not n.startswith(home) and not tracker.is_nobodys_work(n)]


def preflight(
    ws: Workspace, interrupted: Callable[[], bool], say: Callable[[str], None] | None
) -> None:
    """Try a commit, and the project's checks in a worktree. An error says what is missing.

    With no `say` the run works in place, and only a service that its checks lack can stop it.
    """
    checkout = Checkout(ws.project, ws.root)
    if say:
        objects.require_committing(checkout.top)
    commands = ws.settings.checks.of_the_project
    if not commands or not ws.settings.worktree.preflight:
        return
    # The same commit as in the checkout, or a difference would not show what a worktree lacks.
    tip = target.tip_of(checkout.top, None).users
    with (
        local.own_environment(ws, checkout, "preflight", interrupted=interrupted) as here,
        TreePool(ws).borrowed("preflight") as tree,
        local.trials(ws) as trials,
        closing(tree),
    ):
        there = tree.environment_like(here)
        tree.reset_to(tip.commit)
        if say:
            names = "; ".join(commands)
            say(_("Trying the project's check in a fresh worktree: {names}", names=names))
        elif not there.world().withheld:
            return
        tree.set_up(there)
        as_it_is = Work(Version(tip.tree), Version(tip.tree), tip.commit)
        is_compared = ws.settings.checks.proof != "off"
        baseline = Baseline(as_it_is, trials, is_like_scratch=True) if is_compared else None
        gate = Gate(tree, [checks_for(there, commands)], baseline)
        if error := there.world().lacks("".join(run.output for run in gate.run().failures)):
            raise error
        if not say:
            return
        in_tree = gate.prove()  # That shows whether the checks read the worktree.
        judge_or_pause(of_checks(in_tree))
        if not in_tree.failures:
            return
        in_checkout = in_tree  # The checkout is not tried if that could reach the user's database.
        if not checkout.has_state(ws.settings) and not keeps_work_out(ws.project, ws.settings):
            with local.holding_tree(ws, here.port, here.supervisor, shared=False):
                in_checkout = Gate(checkout, [checks_for(here, commands)]).run()
        red_here = [run.command for run in in_checkout.failures]
        if any(run.command not in red_here for run in in_tree.failures):
            in_tree = Gate(tree, [checks_for(there, commands)]).run()  # It may have been chance.
        for run in in_tree.failures:
            if run.command not in red_here:
                raise _what_is_missing(ws, tree, run)
            text = N_("It fails in your checkout too, so the worktree is not to blame: {command}")
            text = N_("It fails before any task: {command}") if in_checkout is in_tree else text
            say(_(text, command=run.command))


def _what_is_missing(ws: Workspace, tree: Worktree, run: CommandRun) -> SetupError:
    ignored = ignored_in(tree.repository, ws.root)
    not_copied = [storable(name) for name in ignored if name not in tree.copied]
    text = N_("`{command}` passes in your checkout, and fails in a fresh worktree.")
    said, fixes = [_(text, command=run.command)], []
    if names := shorten(", ".join(not_copied), 300):
        said.append(_("A worktree lacks these ignored files: {names}", names=names))
        fixes.append(_("name what it needs as `copy`, or build it with `setup`, under [worktree]"))
    if names := shorten(", ".join(uncommitted(ws)), 300):
        said.append(_("It lacks your uncommitted changes: {names}", names=names))
        fixes.append(_("commit what it needs"))
    said.append(_("It ended with:\n{output}", output=run.output.strip()[-1000:]))
    fixes.append(_("set `preflight = false` under [worktree] to go on anyway"))
    return SetupError("\n".join(said), fix="; or ".join(fixes))
