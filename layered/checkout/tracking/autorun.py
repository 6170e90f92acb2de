"""Files that the user's tools run by themselves. A change to one waits for the guardian's yes."""

from pathlib import Path

from layered.checkout.commits import writing
from layered.checkout.tracking.copies import Copies, stamp_of
from layered.checkout.tracking.ignore_rules import matcher
from layered.checkout.tracking.trail import Trail
from layered.git.repository import real
from layered.sandbox.places import places

_ONLY_WITH = {"tasks.json": b"folderOpen", ".code-workspace": b"folderOpen"}


def is_named(name: str, words: str) -> bool:
    """Whether the guardian's words name a file, by at least its own folder if that is hidden."""
    parts = name.split("/")
    first = next((n for n, part in enumerate(parts) if part.startswith(".")), len(parts) - 1)
    return "/".join(parts[first:]) in words


def may_run(name: str) -> bool:
    return matcher(*(f"**/{one}" for one in (*places().project_settings, *places().autorun)))(name)


def unasked(top: Path, trail: Trail, words: str) -> list[str]:
    """Those that a task has written, and that `words` do not name."""
    written = [name for name, new in trail.finals.items() if new != trail.originals[name]]
    written += [name for name, (old, new) in trail.copied.items() if old != new]

    def runs(name: str) -> bool:
        if not may_run(name) or not (path := top / real(name)).is_file():
            return False
        sign = next((sign for ending, sign in _ONLY_WITH.items() if name.endswith(ending)), b"")
        return sign in path.read_bytes()

    found = {*filter(runs, written), *trail.held_back}
    return sorted(name for name in found if not is_named(name, words))


def hold_back(top: Path, trail: Trail, names: list[str]) -> None:
    """Put the user's own versions back, and keep the task's."""
    copies = Copies(top)
    for name in names:
        stamp = stamp_of(top / real(name))
        if name in trail.copied:
            copies.put_back(name, trail.copied.pop(name)[0])
        elif name in trail.finals:
            copies.put_back(name, "")
            writing.put(top, {real(name): trail.originals[name]})
            trail.forget(name)
        else:
            continue
        trail.held_back[name] = stamp
