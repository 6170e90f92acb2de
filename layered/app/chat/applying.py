"""Puts a chat's change into the project: only inside it, and all of the change or none."""

import difflib
from pathlib import Path

from layered.checkout.checkout import Checkout, git_top
from layered.checkout.commits import writing
from layered.contracts.encoding import decode
from layered.contracts.replies.changes import FileChange, applied, mistake
from layered.dispatch import outside, trails
from layered.errors import InvalidError
from layered.git import objects
from layered.git.index import tree_with
from layered.messages import _
from layered.store.control import tree_lock
from layered.store.workspace import Workspace

Contents = dict[Path, bytes | None]  # What each file is to hold. None deletes it.


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _place(ws: Workspace, change: FileChange) -> Path:
    project = ws.project.resolve()
    path = (project / change.path).resolve()
    is_ours = path.is_relative_to(ws.root.resolve()) and not project.is_relative_to(
        ws.root.resolve()
    )
    is_inside = path.is_relative_to(project) and ".git" not in map(
        str.lower, path.parts[len(project.parts) :]
    )
    if not is_inside or is_ours or path.is_dir() or any(map(Path.is_file, path.parents)):
        problem = _("{name} is no file of the project's", name=change.path)
        raise mistake(change.line, problem, _("give its path from the top of the project"))
    return path


def worked_out(ws: Workspace, changes: list[FileChange]) -> Contents:
    """What the files would hold. Nothing is written."""
    contents: Contents = {}
    for change in changes:
        path = _place(ws, change)
        if path in contents and change.whole is not None:
            problem = _("the reply has two versions of {name}", name=change.path)
            raise mistake(change.line, problem, _("send only the one that holds"))
        old = contents[path] if path in contents else _read(path)
        if change.whole is None and not change.hunks:
            contents[path] = None
        else:
            source = decode(old or b"")
            contents[path] = source.encode(applied(change, source.text))
    return {path: data for path, data in contents.items() if data != _read(path)}


def as_a_diff(ws: Workspace, contents: Contents) -> str:
    rows: list[str] = []
    for path, data in contents.items():
        name = path.relative_to(ws.project.resolve())
        old, new = (
            (one or b"").decode(errors="replace").splitlines() for one in (_read(path), data)
        )
        names = (
            f"a/{name}" if path.exists() else "/dev/null",
            "/dev/null" if data is None else f"b/{name}",
        )
        rows += list(difflib.unified_diff(old, new, *names, lineterm="")) or [" → ".join(names)]
    return "\n".join(rows)


def mostly_dropped(ws: Workspace, contents: Contents) -> list[str]:
    """The files that lose most of their lines, as when a chat sends one function as the file."""
    return [
        str(path.relative_to(ws.project.resolve()))
        for path, data in contents.items()
        if data is not None and data.count(b"\n") * 2 < (_read(path) or b"").count(b"\n")
    ]


def write(ws: Workspace, task_id: str, contents: Contents) -> None:
    """Write a change that the guardian has agreed to, which therefore wipes nobody's work."""
    if not (top := git_top(ws.project)):
        problem = _("the project is not in git, so a change could not be taken back")
        raise InvalidError(problem, fix=_("run `git init`"))
    lock = tree_lock(ws.project)
    if not lock.take(wait_s=3):
        raise InvalidError(_("a task is working in the project"), fix=_("try again"))
    try:
        writing.take_back(top)
        now = Checkout(ws.project, ws.root).tracker().snapshot().tree
        entries = {}
        for path, data in contents.items():
            name = str(path.relative_to(top.resolve()))
            mode = objects.entry_in(top, now, name)[:6] or "100644"
            entries[name] = objects.ABSENT if data is None else objects.store(top, data, mode)
        writing.change_files(top, now, tree_with(top, now, entries))
        outside.watch_tree(ws, task_id)
        trail = trails.load(ws, task_id)
        trail.wiped = {name: lost for name, lost in trail.wiped.items() if name not in entries}
        trails.save(ws, task_id, trail)
    finally:
        lock.release()
