"""The morning's page, a task's diff, and clearing away what has landed."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from layered.checkout.changes import Trail
from layered.checkout.worktree import Worktree
from layered.contracts.wire import Usage
from layered.dispatch import local
from layered.errors import InvalidError
from layered.git import worktrees
from layered.git.repository import GitError, git, top_level
from layered.state import budget, lines
from layered.state.entries import Entry
from layered.store import journal
from layered.store.workspace import Workspace
from layered.strategic.planning.brief import finished

_MOST_DRAWN = 80


@dataclass(slots=True)
class Spending:
    calls: int = 0
    unpriced: int = 0
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)


def _by_agent(ws: Workspace, since: int) -> dict[str, Spending]:
    found: dict[str, Spending] = {}
    began: dict[tuple[str, str], float] = {}
    for raw in (ws.disk.data(journal.NAME, limit=1 << 31) or b"").split(b"\n"):
        with suppress(msgspec.DecodeError):
            line = journal.decode_line(raw)
            if isinstance(line, lines.Called) and line.seq > since:
                began[line.task, line.agent] = line.ts.timestamp()
                found.setdefault(line.agent, Spending()).calls += 1
            elif isinstance(line, lines.Returned) and (spending := found.get(line.agent)):
                now = line.ts.timestamp()
                spending.seconds += now - began.pop((line.task, line.agent), now)
                spending.usage += line.usage
                if line.usage.cost_usd is None:
                    spending.unpriced += 1
    return found


def gathering_note(ws: Workspace) -> str | None:
    ended = ws.ledger.last_ended()
    for onto in {entry.onto for entry in ended if entry.landed}:
        if worktrees.gathered(ws.project, onto):
            branch = worktrees.integration_of(onto)
            return (
                f"Your checkout was in the way, so finished work is on the branch {branch}. "
                f"On {onto or 'your branch'}, with your changes committed, run: git merge {branch}"
            )
    return None


def write_report(ws: Workspace, *, everything: bool) -> str:
    """Return the report, and keep it as report.md unless that is a file of the user's own."""
    text = _report(ws, everything=everything)
    old = (ws.disk.data("report.md") or b"").decode(errors="replace")
    if not old or old.startswith(("# Report, ", "# 运行报告, ")):
        ws.disk.write("report.md", text.encode())
    return text


def _report(ws: Workspace, *, everything: bool) -> str:
    """The report on the current goal or budget, unless `everything` is asked for."""
    ledger = ws.refresh()
    since = 0 if everything else ledger.spent.since_seq
    ended = [finished(ws, entry) for entry in ledger.ended.values() if entry.settled_seq > since]
    drawn = [*(item.entry for item in ended), *ledger.open.values()][-_MOST_DRAWN:]
    return ws.templates.render(
        "report",
        language=ws.language,
        now=time.strftime("%Y-%m-%d %H:%M"),
        goal=ledger.goals.get(""),
        ended=ended,
        open=[(ledger.open[name], state) for name, state in ledger.states().items()],
        requests=list(ledger.requests.values()),
        notes=[
            *ledger.flags.values(),
            *filter(None, [gathering_note(ws), budget.exhausted(ledger, ws.settings, time.time())]),
        ],
        agents=_by_agent(ws, since),
        drawn=drawn,
        nodes={entry.id: f"t{number}" for number, entry in enumerate(drawn)},
    )


def diff(ws: Workspace, entry: Entry) -> bytes:
    """Return a task's changes as a git diff.

    For a task that worked in place, that is what its files now have that HEAD has not.
    """
    if not (top := top_level(ws.project)):
        raise InvalidError("the project is not in git, so there is no diff")
    plain = ("diff", "--no-ext-diff", "--no-textconv", "--no-color")
    branch = worktrees.branch_of(entry.id)
    if entry.landed:
        return git(top, *plain, *entry.landed)
    if entry.base and worktrees.resolve(top, branch):
        return git(top, *plain, f"{worktrees.tip(top, entry.onto)}...{branch}")
    trail = local.remembered(ws, entry.id, "trail.json", Trail)
    names = [name for name in trail.originals if not name.startswith("..")][:2000]
    if not names:
        return b""
    paths = [f":(literal){name}" for name in names]
    new = git(top, "ls-files", "-z", "--others", "--", *paths).split(b"\0")[:-1]
    changes = git(top, *plain, trail.head, "--", *paths) if trail.head else b""
    added = (
        git(
            top,
            *plain,
            "--no-index",
            "--",
            "/dev/null",
            name.decode(errors="surrogateescape"),
            ok=1,
        )
        for name in new
    )
    return changes + b"".join(added)


def clean(ws: Workspace) -> Iterator[str]:
    """Remove the branches and worktrees that have landed. Yields a line for each branch."""
    if not (top := top_level(ws.project)):
        return
    listed = git(top, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/layered/")
    for branch in listed.decode(errors="replace").split():
        entry = ws.refresh().get(branch.removeprefix("layered/"))
        if not entry and not branch.startswith(worktrees.INTEGRATION):
            continue  # Another workspace's.
        if (entry and entry.status != "done") or not worktrees.contains(top, "HEAD", branch):
            yield f"kept {branch}: it has not landed on your branch"
            continue
        if entry:
            Worktree(ws, entry.id).remove()
        with suppress(GitError):
            git(top, "branch", "-q", "-D", branch)
            yield f"removed {branch}"
    if not ws.control.strategist_lock().is_held():
        for name in "_merge", "_plan":
            Worktree(ws, name).remove()
