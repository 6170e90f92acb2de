"""Pushes a run's branch, and opens or updates its pull request. It is safe to repeat."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from urllib.parse import quote

from layered.app.forge.opening import opened_forge
from layered.app.views.standing import broken_checks
from layered.app.views.surroundings import doubts_of
from layered.app.workspace import require_guardian
from layered.checkout.commits import target
from layered.contracts.escape import inert
from layered.contracts.markdown.text import one_line
from layered.errors import InvalidError, LayeredError
from layered.forge.forges import Forge
from layered.forge.pushing import RemoteBranches
from layered.forge.records import Repository
from layered.git import branches, objects
from layered.messages import _
from layered.secrets import cleaner_for
from layered.state.entries import Entry
from layered.state.lines import Proposed
from layered.store.workspace import Workspace
from layered.strategic.finished import Finished
from layered.strategic.landing.run_branch import goes_on
from layered.strategic.planning.goals import is_replaced

_BEGIN, _END = "<!-- layered -->", "<!-- /layered -->"
_LONGEST_TITLE = 72
_LONGEST_BODY = 60_000  # GitHub takes 65,536 characters.


@dataclass(frozen=True, slots=True)
class Proposal:
    branch: str
    title: str
    body: str
    url: str = ""
    is_new: bool = False
    note: str = ""


def require_forge(ws: Workspace) -> Repository:
    with opened_forge(ws) as forge:
        return forge.repository


def pattern_for(ws: Workspace, named: str | None) -> str:
    """The branch of a run that is to end in a pull request."""
    earlier = ws.ledger.gathering.pattern if goes_on(ws.ledger) else ""
    return named or ws.settings.branch or earlier or "layered/{date}-{goal}"


def branch_of(ws: Workspace, named: str | None) -> str:
    """The named branch, or that of the last run."""
    ledger = ws.refresh()
    if not (branch := named or next(reversed(ledger.gathered), None)):
        fix = _("run with `layered run --branch NAME`, or name one with --branch")
        raise LayeredError(_("no run has gathered its work on a branch"), fix=fix)
    if branch not in branches.look_up(ws.project, branch):
        raise LayeredError(_("there is no branch {name}", name=branch))
    return branch


def draft(ws: Workspace, named: str | None = None) -> Proposal:
    """The title and the text, with no call to the forge."""
    branch, ledger = branch_of(ws, named), ws.ledger
    entries = sorted([*ledger.ended.values(), *ledger.open.values()], key=lambda e: e.added_seq)
    ours = [entry for entry in entries if entry.onto == branch]
    aim = next((aim for aim in reversed(ledger.aims) if any(map(aim.covers, ours))), None)
    goal = ledger.goals[""] if aim and aim is ledger.aims[-1] else None
    if ledger.gathering.branch == branch:
        ours += [entry for entry in ledger.open.values() if not entry.base]
    done = [Finished(ws, entry) for entry in ours if entry.status == "done"]
    short = [
        entry
        for entry in ours
        if entry.status != "done"
        if entry.has_landed or (entry.status != "cancelled" and not is_replaced(ledger, entry))
    ]
    body = ""
    for most in len(done), 40, 10, 0:
        body = ws.templates.render(
            "pull-request",
            language=ws.language,
            goal=goal,
            done=done[:200],
            unfinished=[Finished(ws, entry) for entry in short[:50]],
            closes=[n for item in done if (n := _issue_closed_by(item.entry))],
            doubts=[*broken_checks(ledger), *doubts_of(ws, goal, ws.language)],
            most=most,
        ).strip()
        if len(body) <= _LONGEST_BODY:
            break
    title = title_for(aim.text if aim else "", [item.entry.title for item in done]) or branch
    clean = cleaner_for(ws.settings, ws.project)
    return Proposal(branch, inert(clean(title)), clean(body)[:_LONGEST_BODY])


def title_for(goal: str, titles: list[str]) -> str:
    """The first of these that fits: the goal's first sentence, all the tasks, or the first."""
    sentence = one_line(re.split(r"\.\s|[。\n]|\.$", goal)[0])
    more = f" (+{len(titles) - 1})" if titles[1:] else ""
    choices = [sentence, "; ".join(titles), *(title + more for title in titles[:1])]
    if fitting := [one for one in choices if 0 < len(one) <= _LONGEST_TITLE]:
        return fitting[0]
    lines = textwrap.wrap(sentence or choices[-1], _LONGEST_TITLE - 1)
    return f"{lines[0]}…" if lines else ""


def _issue_closed_by(entry: Entry) -> str | None:
    found = re.fullmatch(r".+#issue-(\d+)", entry.origin)
    return found[1] if found and entry.landings else None


def propose(ws: Workspace, named: str | None = None, base: str | None = None) -> Proposal:
    require_guardian(_("open a pull request"))
    proposal = draft(ws, named)
    with opened_forge(ws) as forge:
        return publish(ws, forge, proposal, base)


def publish(ws: Workspace, forge: Forge, proposal: Proposal, base: str | None) -> Proposal:
    branch, remote = proposal.branch, remote_of(ws, forge)
    default = forge.repository.default_branch
    if branch in (default, base):
        problem = _("{name} is the branch to merge into, and is never pushed", name=branch)
        raise InvalidError(problem, fix=_("run with `layered run --branch NAME`"))
    made_from = ws.ledger.gathered.get(branch)
    base = base or (made_from if made_from and remote.commit_of(made_from) else default)
    commit, pushed = catch_up(ws, remote, branch)
    pull = forge.open_pull_request(branch)
    if not pull and objects.contains(remote.top, remote.commit_of(base) or "", commit):
        raise InvalidError(_("{name} has nothing that {base} lacks", name=branch, base=base))
    if commit != pushed:
        remote.push(branch, commit)
    body = with_our_part(pull.body or "" if pull else "", proposal.body)
    is_new = pull is None
    if not pull:
        pull = forge.open_draft(branch, base, proposal.title, body)
    elif body != pull.body:
        pull = forge.set_text(pull, body)
    if ws.refresh().pull_requests.get(branch) != pull.html_url:
        ws.record(Proposed(branch, pull.html_url))
    note = _fork_note(forge, base, branch)
    return Proposal(branch, proposal.title, proposal.body, pull.html_url, is_new, note)


def _fork_note(forge: Forge, base: str, branch: str) -> str:
    repository = forge.repository
    if not repository.parent:
        return ""
    owner, parent = repository.full_name.partition("/")[0], repository.parent.full_name
    return _(
        "{name} is a fork, and the pull request is inside it. To propose it to {parent}: {url}",
        name=repository.full_name,
        parent=parent,
        url=f"{forge.address.site}/{parent}/compare/{quote(base)}...{owner}:{quote(branch)}",
    )


def with_our_part(body: str, ours: str) -> str:
    """A pull request's text with our part replaced. What people wrote around it stays."""
    before, _begin, rest = body.partition(_BEGIN)
    after = rest.partition(_END)[2]
    return f"{before.rstrip()}\n\n{_BEGIN}\n{ours}\n{_END}{after}".lstrip()


def remote_of(ws: Workspace, forge: Forge) -> RemoteBranches:
    return RemoteBranches(ws.top, ws.settings.forge.remote, forge)


def catch_up(ws: Workspace, remote: RemoteBranches, branch: str) -> tuple[str, str | None]:
    """Take up what others have pushed on top. Returns the commits here and on the remote."""
    top = remote.top
    tip, theirs = target.tip_of(top, branch), remote.commit_of(branch)
    if not theirs or objects.contains(top, tip.commit, theirs):
        return tip.commit, theirs
    if objects.contains(top, theirs, tip.commit) and not tip.users.checked_out_in:
        branches.move(top, branch, tip.users.commit, theirs)
        return theirs, theirs
    name, quoted = ws.settings.forge.remote, shlex.quote(branch)
    problem = _("{name} on {remote} has commits that yours lacks", name=branch, remote=name)
    command = f"git switch {quoted} && git pull --no-rebase {name} {quoted} && git switch -"
    raise InvalidError(
        problem, fix=_("merge them, and run the same again: {command}", command=command)
    )
