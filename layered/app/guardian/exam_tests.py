"""Adds the tests of a task's exam to the project, when the guardian asks for them."""

import itertools
import re
from contextlib import closing
from pathlib import Path, PurePosixPath

from layered.app.workspace import require_guardian
from layered.checkout.checkout import Checkout
from layered.checkout.commits import committing, target, writing
from layered.checkout.commits.message import commit_message
from layered.checkout.tracking.trail import Snapshot
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checks.commands import checks_for
from layered.checks.gate import Gate
from layered.checks.proof.runs import Baseline
from layered.checks.proof.trials import Trials
from layered.contracts.exam import File
from layered.contracts.models import Task
from layered.contracts.phrases import phrase
from layered.dispatch import local
from layered.environment import Environment
from layered.errors import InvalidError
from layered.git import objects
from layered.git.index import tree_with
from layered.git.repository import git_top, real, storable
from layered.messages import _
from layered.state.entries import Entry
from layered.store import exams
from layered.store.control import holding_tree_briefly
from layered.store.workspace import Workspace, record_path

_ADDED = "exam-added"  # In the record: a line for each file, with its old and its new entry.


def to_add(ws: Workspace, entry: Entry) -> dict[str, File]:
    if entry.status != "done" or ws.disk.stat(record_path(entry.id, _ADDED)):
        return {}
    return exams.recorded(ws, entry.id).files


def kept(ws: Workspace, entry: Entry, commit: str) -> list[tuple[str, str]]:
    """The change that added a task's exam tests, as two trees, if `commit` still has them."""
    top = ws.top
    tree, old, new = objects.tree_of(top, commit), {}, {}
    for line in (ws.disk.data(record_path(entry.id, _ADDED)) or b"").decode().splitlines():
        name, *entries = map(real, line.split("\t"))
        if now := objects.entry_in(top, tree, name):
            old[name], new[name] = entries or ("", now)
    return [(tree_with(top, tree, old), tree_with(top, tree, new))] if new else []


def add(ws: Workspace, task_id: str) -> list[str]:
    """Put the tests where the task's work is, if the checks pass with them. Returns the files."""
    require_guardian(_("add an exam's tests"))
    entry = ws.entry(task_id)
    if not git_top(ws.project) or not (files := to_add(ws, entry)):
        raise InvalidError(_("{id} has no exam tests to add", id=entry.id))
    checkout = Checkout(ws.project, ws.root)
    top = checkout.top
    own = local.own_environment(ws, checkout, entry.id, entry.attempt)
    with holding_tree_briefly(ws.project, _("try again")), own as environment:
        tip = target.tip_of(top, target.home_of(top, entry.onto)) if entry.landings else None
        now = Snapshot(tree=tip.tree, head=tip.commit) if tip else checkout.tracker().snapshot()
        entries = dict(_placed(top, now.tree, real(name), file) for name, file in files.items())
        work = Work(Version(now.tree), Version(tree_with(top, now.tree, entries)), now.head)
        _require_green(ws, environment, work)
        task = Task(title=phrase("exam.add_tests", ws.language, detail=entry.title), id=entry.id)
        message = commit_message(top, task, ws.templates, ws.settings)
        if tip:
            commit = objects.commit_tree(top, work.result.tree, tip.commit, message, may_sign=True)
            target.advance(top, tip, commit)
        else:
            writing.change_files(top, now.tree, work.result.tree)
            holds_users_edits = any(storable(name) in now.files for name in entries)
            if ws.settings.commit and not holds_users_edits:
                committing.commit_in_place(environment, top, entries, message)
    added = objects.differences(top, now.tree, work.result.tree)
    lines = (f"{storable(name)}\t{old}\t{new}\n" for name, (old, new) in added.items())
    ws.disk.write(record_path(entry.id, _ADDED), "".join(lines).encode())
    return list(map(storable, added))


def _placed(top: Path, tree: str, name: str, file: File) -> tuple[str, str]:
    """A path and an entry for a file. An edit is merged, and a name that is taken gets a number."""
    data: bytes | None = file.data
    if file.replaces:
        now, base = objects.entry_in(top, tree, name), objects.content(top, file.replaces)
        data = objects.merged(top, objects.content(top, now), base, file.data)
    if data is None:
        raise InvalidError(_("{name} has changed since the exam, in the same lines", name=name))
    added = objects.store(top, data, "100755" if file.is_executable else "100644")
    free, numbers = name, itertools.count(2)
    while not file.replaces and objects.entry_in(top, tree, free) not in ("", added):
        path = PurePosixPath(name)
        numbered = re.sub(r"(?i)exam|(?=\.)|$", rf"\g<0>{next(numbers)}", path.name, count=1)
        free = str(path.with_name(numbered))
    return free, added


def _require_green(ws: Workspace, ours: Environment, work: Work) -> None:
    trees = ScratchTrees(ws)
    with (
        trees.open(work.result, work.head, ours) as (tree, there),
        closing(Trials(trees)) as trials,
    ):
        checks = checks_for(there, [], ws.settings.checks.always)
        failures = Gate(tree, [checks], Baseline(work, trials, is_like_scratch=True)).run().failures
    if failures:
        problem = _(
            "`{command}` fails with the exam's tests, so they were not added:\n{output}",
            command=failures[0].command,
            output=failures[0].output.strip()[-1500:],
        )
        path = ws.shown(record_path(ours.task_id, "exam.md"))
        raise InvalidError(problem, fix=_("copy what you want from {path}", path=path))
