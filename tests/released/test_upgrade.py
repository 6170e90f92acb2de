"""What format 1 stored in another way, and the stored workspace of that format lacks."""

from layered.checkout.worktrees.worktree import worktrees_folder
from layered.state import lines
from layered.store.workspace import Workspace
from tests.released.workspace import unpack
from tests.support.repository import files_on


def test_old_lines_read_as_they_would_be_written_now(tmp_path):
    ws = Workspace(tmp_path)
    ws.record(
        lines.Added(task="T", title="x", digest="", source="command"),
        lines.Dispatched(1, 1, "", base="abc", task="T"),
        lines.Released(1, "its executor died", task="T"),
        lines.Dispatched(2, 1, "", base="def", task="T"),
        lines.Verdict(status="done", dispatch=2, digest="", commit="123", task="T"),
    )
    entry = Workspace(tmp_path).refresh().get("T")
    assert (entry.branch, entry.faults, entry.verdict.base) == ("layered/T", 1, "def")
    assert entry.base_seq == entry.began_seq


def test_a_tree_that_was_named_after_its_task_keeps_its_commits_and_loose_files(bare):
    task = unpack(bare)["unlanded"]
    tree = worktrees_folder(Workspace(bare.ws)) / task
    bare.git("worktree", "add", "-q", tree, f"layered/{task}")
    (tree / "loose.txt").write_text("x")

    bare("accept", task)

    assert {"unlanded.txt", "loose.txt"} <= set(files_on(bare))
    bare("clean")
    assert not tree.exists()
