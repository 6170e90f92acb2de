"""The journal and the disk, on real files."""

import errno
import os

import pytest

from layered.errors import LayeredError, StoreError
from layered.state.lines import Accepted, Added, Noted, Retried, Settled
from layered.store.workspace import Workspace
from layered.system import disk as disk_module
from layered.system.disk import Disk, digest


def test_the_index_is_only_a_shortcut(tmp_path):
    ws = Workspace(tmp_path)
    ws.record(*[Noted([f"T-20260101-{n}"]) for n in range(300)], durable=False)
    ws.journal.save_index()
    ws.record(Noted())
    assert ws.control.disk.stat("index")
    assert Workspace(tmp_path).refresh() == ws.ledger

    ws.control.disk.write("index", b"junk")
    assert Workspace(tmp_path).refresh() == ws.ledger

    ws.journal.save_index()
    (tmp_path / "journal.jsonl").unlink()
    assert Workspace(tmp_path).refresh().seq == 0


def test_a_long_history_answers_and_changes_as_a_short_one_does(tmp_path):
    ws = Workspace(tmp_path)

    def added(name, *after):
        return Added(task=name, title=name, digest="", source="command", after=list(after))

    names = [f"T-{n}" for n in range(450)]
    for name in names:
        status = "failed" if name in ("T-1", "T-2") else "done"
        ws.record(added(name), Settled(task=name, status=status), durable=False)
    ws.record(added("a", "T-1"), added("b", "T-2"), added("c", "T-10", "T-449"))
    ledger = ws.ledger
    assert len(ledger.ended.loose) < 200
    assert list(ledger.ended) == [entry.title for entry in ledger.ended.values()] == names
    assert (ledger.get("T-3").status, ledger.get("T-450"), ledger.get("T")) == ("done", None, None)
    assert ledger.blocked() == {"a": "T-1", "b": "T-2"}

    ws.record(Accepted(task="T-1"), Retried(task="T-2"))

    assert [entry.id for entry in ledger.ready(None)] == ["a", "c", "T-2"]
    assert (ledger.ended.statuses(), len(ledger.ended)) == ({"done": 449}, 449)
    ws.journal.save_index()
    assert Workspace(tmp_path).refresh() == ledger


def test_a_full_disk_leaves_the_old_content_and_no_half_line(tmp_path, monkeypatch):
    ws = Workspace(tmp_path)
    ws.disk.write("file", b"old")
    ws.record(Noted())
    before, real, calls = (tmp_path / "journal.jsonl").read_bytes(), os.write, []

    def short_then_full(descriptor, data):
        calls.append(descriptor)
        if len(calls) % 2:
            return real(descriptor, data[:2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(os, "write", short_then_full)
        with pytest.raises(StoreError, match="free some space"):
            ws.disk.write("file", b"new content")
        with pytest.raises(StoreError):
            ws.record(Noted())

    assert (tmp_path / "file").read_bytes() == b"old"
    assert (tmp_path / "journal.jsonl").read_bytes() == before
    assert ws.disk.names(".staging") == []


@pytest.mark.parametrize("has_exchange", [True, False], ids=["linux", "fallback"])
def test_a_save_that_was_open_during_a_rewrite_is_kept(tmp_path, monkeypatch, has_exchange):
    if not has_exchange:
        monkeypatch.setattr(disk_module, "_renameat2", lambda *paths: errno.ENOSYS)
    disk = Disk(tmp_path)
    disk.exchange("slot", b"old", expected="")

    with (tmp_path / "slot").open("wb") as editor:
        disk.exchange("slot", b"ours", expected=digest(b"old"))
        editor.write(b"theirs")

    assert disk.data("slot") == b"ours"
    assert [disk.data(name) for name, _ in disk.displaced("slot")] == [b"theirs"]


def test_links_and_pipes_lead_nowhere(tmp_path):
    root, outside = tmp_path / "ws", tmp_path / "outside"
    root.mkdir(), outside.mkdir()
    (outside / "secret").write_text("mine")
    (root / "tasks").symlink_to(outside)
    (root / "link").symlink_to(outside / "secret")
    os.mkfifo(root / "pipe")
    disk = Disk(root)

    for name in "tasks/secret", "link", "pipe", "../outside/secret":
        with pytest.raises(LayeredError):
            disk.read(name)
        with pytest.raises(LayeredError):
            disk.append(name, b"x\n")
    with pytest.raises(LayeredError):
        disk.write("tasks/new", b"x")
    disk.write("link", b"replaced")

    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("secret", "mine")]
