"""pr."""

import time

import click

from layered.app.forge import pull_request, review_comments
from layered.app.run import running
from layered.app.workspace import Workspace, has_strategist
from layered.cli.commands.run import choose_pool, lead_and_report, prepare
from layered.cli.context import time_option, trust_option, warn
from layered.cli.terminal.display import say
from layered.errors import NeedsGuardian
from layered.messages import _


@click.command()
@click.option("--branch", metavar="NAME", help="Default: that of the last run.")
@click.option("--base", metavar="NAME", help="Default: the branch that it was made from.")
@click.option("--dry-run", is_flag=True, help="Only print the title and the text.")
@click.option("--follow", is_flag=True, help="Then turn review comments and red CI into tasks.")
@click.option("--once", is_flag=True, help="With --follow: end when nothing is left to do.")
@time_option("--every", default="60s", help="With --follow: how often to look. Default: 60s.")
@trust_option
def pr(
    branch: str | None, base: str | None, dry_run: bool, follow: bool, once: bool, every: float
) -> int:
    """Push the run's branch, and open a draft pull request or update the one that is open.

    It never merges, never forces a push, and never pushes the default branch.

    \b
    Example:
      layered pr --follow
    """
    ws = prepare()
    if dry_run:
        proposal = pull_request.draft(ws, branch)
        say(f"# {proposal.title}\n\n{proposal.body}")
        return 0
    proposal = propose(ws, branch, base)
    return _follow(ws, proposal.branch, None if once else every) if follow else 0


def propose(
    ws: Workspace, branch: str | None = None, base: str | None = None
) -> pull_request.Proposal:
    proposal = pull_request.propose(ws, branch, base)
    if proposal.is_new:
        say(_("Opened a draft pull request:"), err=True)
    else:
        say(_("The pull request is up to date:"), err=True)
    say(proposal.url)
    if proposal.note:
        warn(proposal.note)
    return proposal


def _follow(ws: Workspace, branch: str, every_s: float | None) -> int:
    told: set[str] = set()
    code, tried = 0, -1  # The journal's end after the last run: a task that waits needs no other.
    while True:
        try:
            found = review_comments.follow_once(ws, branch)
        except review_comments.ForgeError as error:
            if not error.is_passing or every_s is None:
                raise
            warn(error.problem)
            time.sleep(every_s)
            continue
        if not found.url:
            say(_("The pull request is no longer open."))
            return 0
        for note in set(found.notes) - told:
            warn(note)
        told.update(found.notes)
        for name in found.answered:
            say(_("{id}: answered on the pull request", id=name))
        if found.stop:
            raise NeedsGuardian(found.stop, fix=_("`layered budget --help` says how to raise it"))
        if found.working and not has_strategist(ws) and ws.refresh().seq != tried:
            options = running.RunOptions(branch=branch)
            pool = choose_pool(ws, 1, None, warn)
            if (code := lead_and_report(ws.reopen(), options, pool)) == 130:
                return code
            tried = ws.refresh().seq
        elif every_s is None and not (found.working and has_strategist(ws)):
            return code
        else:
            time.sleep(every_s or 2)
