"""Adds the tests of a task's exam to the project, when the guardian asks for them."""

from contextlib import closing
from pathlib import Path

from layered.app.workspace import require_guardian
from layered.checkout.checkout import Checkout, git_top
from layered.checkout.commits import committing, target, writing
from layered.checkout.commits.message import commit_message
from layered.checkout.tracking.trail import Snapshot
from layered.checkout.tracking.work import Version, Work
from layered.checkout.worktrees.scratch import ScratchTrees
from layered.checks import syntax
from layered.checks.commands import checks_for
from layered.checks.exam.hall import bare_name
from layered.checks.gate import gate
from layered.checks.proof.comparison import Baseline
from layered.checks.proof.trials import Trials
from layered.contracts.exam import Exam
from layered.contracts.models import Task
from layered.contracts.phrases import phrase
from layered.dispatch.port import LanePort
from layered.environment import Environment
from layered.errors import InvalidError
from layered.git import objects
from layered.git.index import tree_with
from layered.git.repository import real
from layered.messages import _
from layered.state.entries import Entry
from layered.store import exams
from layered.store.control import tree_lock
from layered.store.workspace import Workspace, record_path
from layered.system.process import Supervisor

_ADDED = "exam-added"  # A file in the record, once the tests are in the project.


def to_add(ws: Workspace, entry: Entry) -> dict[str, str]:
    """The exam's files, without the tests that were withdrawn, did not count or still fail."""
    if entry.status != "done" or ws.disk.stat(record_path(entry.id, _ADDED)):
        return {}
    exam = exams.recorded(ws, entry.id)
    listed = {bare_name(name) for row in exam.requirements for name in row.tests}
    unwanted = listed - set(map(bare_name, _passing(exam)))
    return {
        path: syntax.without(path, text.encode(), unwanted).decode()
        for path, text in exam.files.items()
        if _passing(exam)
    }


def _passing(exam: Exam) -> list[str]:
    rows = exam.requirements
    return [name for row in rows for name in row.tests_in_force if name not in row.failing]


def add(ws: Workspace, task_id: str) -> list[str]:
    """Put the tests where the task's work is, if the checks pass with them. Returns the files."""
    require_guardian(_("add an exam's tests"))
    entry, top = ws.entry(task_id), git_top(ws.project)
    if not top or not (files := to_add(ws, entry)):
        raise InvalidError(_("{id} has no exam tests to add", id=entry.id))
    lock = tree_lock(ws.project)
    if not lock.take(wait_s=3):
        raise InvalidError(_("a task is working in the project"), fix=_("try again"))
    try:
        with closing(Supervisor(ws.control.disk, "exam-tests")) as supervisor:
            _add(ws, top, entry, files, supervisor)
    finally:
        lock.release()
    ws.disk.write(record_path(entry.id, _ADDED), "".join(f"{n}\n" for n in files).encode())
    return list(files)


def _add(
    ws: Workspace, top: Path, entry: Entry, files: dict[str, str], supervisor: Supervisor
) -> None:
    checkout = Checkout(ws.project, ws.root)
    port = LanePort(ws, None, lambda: False)
    environment = checkout.environment(ws.settings, port, supervisor, entry.id, entry.attempt)
    tip = target.tip_of(top, target.home_of(top, entry.onto)) if entry.landings else None
    now = Snapshot(tree=tip.tree, head=tip.commit) if tip else checkout.tracker().snapshot()
    if taken := [name for name in files if objects.entry_in(top, now.tree, real(name))]:
        raise InvalidError(_("{name} exists already", name=taken[0]), fix=_("rename that file"))
    entries = {real(name): objects.store(top, text.encode()) for name, text in files.items()}
    work = Work(Version(now.tree), Version(tree_with(top, now.tree, entries)), now.head)
    _require_green(ws, environment, work)
    task = Task(title=phrase("exam.add_tests", ws.language, detail=entry.title), id=entry.id)
    message = commit_message(top, task, ws.templates)
    if tip:
        signs = objects.signs_commits(top)
        commit = objects.commit_tree(top, work.result.tree, tip.commit, message, sign=signs)
        try:
            target.advance(top, tip, commit)
        except target.BranchMoved:
            raise InvalidError(_("your branch moved meanwhile"), fix=_("try again")) from None
        return
    writing.change_files(top, now.tree, work.result.tree)
    if ws.settings.commit:
        committing.commit_in_place(environment, top, entries, message)


def _require_green(ws: Workspace, ours: Environment, work: Work) -> None:
    trees = ScratchTrees(ws)
    with (
        trees.holding(work.result, work.head) as tree,
        closing(Trials(trees, tree.repository)) as trials,
    ):
        there = tree.environment(ws.settings, ours.port, ours.supervisor, ours.task_id, 1)
        tree.set_up(there)
        checks = checks_for(there, [], ws.settings.checks.always)
        failures = gate(tree, [checks], Baseline(work, trials, is_like_scratch=True)).failures
    if failures:
        problem = _(
            "`{command}` fails with the exam's tests, so they were not added:\n{output}",
            command=failures[0].command,
            output=failures[0].output.strip()[-1500:],
        )
        path = ws.shown(record_path(ours.task_id, "exam.md"))
        raise InvalidError(problem, fix=_("copy what you want from {path}", path=path))
