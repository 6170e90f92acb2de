"""Rewrites a document outside any workspace."""

from pathlib import Path

from layered.system.disk import Disk, rewrite


def require_plain_file(path: Path) -> None:
    """Refuse a link or a pipe, which a rewrite would replace."""
    Disk(path.parent).read(path.name)


def replace_unless_changed(path: Path, old: bytes, new: bytes) -> None:
    rewrite(path, new, expected=old)


def append_line(path: Path, line: bytes) -> None:
    Disk(path.parent).append(path.name, line + b"\n")
