"""What the executor's chat has seen of the project. Its reply changes that version."""

from pathlib import Path

import msgspec

from layered.checkout.checkout import Checkout
from layered.contracts.encoding import decode
from layered.git import objects
from layered.git.repository import git, git_top
from layered.store.workspace import Workspace

_NAME = "seen.json"


class Seen(msgspec.Struct):
    task: str = ""
    tree: str = ""  # The project when the task went out.
    files: dict[str, bytes | None] = {}  # Those that it was sent since, or that it has written.
    cut: set[str] = set()  # It was sent only a part of these.
    applied: list[str] = []  # The digest of each change that has been written.

    def version_of(self, ws: Workspace, path: Path) -> bytes | None:
        top = git_top(ws.project)
        if str(path) in self.files or not top:
            return self.files.get(str(path))
        name = str(path.relative_to(top.resolve()))
        if not (entry := objects.entry_in(top, self.tree, name)):
            return None
        return git(top, "cat-file", "--filters", f"--path={name}", entry.split()[1])


def load(ws: Workspace, task_id: str) -> Seen:
    found = msgspec.json.decode(ws.control.disk.data(_NAME, limit=1 << 28) or b"{}", type=Seen)
    if found.task != task_id and git_top(ws.project):
        return Seen(task_id, Checkout(ws.project, ws.root).tracker().snapshot().tree)
    return found


def save(ws: Workspace, seen: Seen) -> None:
    ws.control.disk.write(_NAME, msgspec.json.encode(seen))


def send(ws: Workspace, task_id: str, texts: list[tuple[str, str | None]]) -> None:
    """Note that the chat gets these files as they are now."""
    seen = load(ws, task_id)
    for name, text in texts:
        if text is not None:
            path = (ws.project / name).resolve()
            seen.files[str(path)] = data = path.read_bytes()
            is_cut = text.count("\n") < decode(data).text.count("\n")
            (seen.cut.add if is_cut else seen.cut.discard)(str(path))
    save(ws, seen)
