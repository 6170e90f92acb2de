"""The strategist's side of moving a task: the order that goes out, and the work that comes back."""

import os
import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from layered.checkout.tracking.trail import Trail
from layered.checkout.worktrees.pool import TreePool, owner_of
from layered.cluster.messages import Order, Outcome
from layered.dispatch import local, trails, work
from layered.dispatch.memo import Memo
from layered.git import branches
from layered.git.remote import Remote
from layered.panels.log import LARGEST_LOG
from layered.sandbox.backend import confines_commands
from layered.settings.schema import AgentSettings, ClusterSettings, SandboxSettings, Settings
from layered.state.entries import Entry
from layered.store.workspace import Workspace, record_path
from layered.tactical.assignment import Assignment

PROGRESS_FILES = ("memo.json", "trail.json")
_BATCH = 200


class Transfer:
    """Moves tasks to workers and their work back. Any thread may call it."""

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._remote = Remote(ws.top, ws.settings.cluster.remote)
        # Not the path, which two machines may share.
        ws.control.disk.make_root()
        ws.control.disk.create("cluster-name", os.urandom(5).hex().encode())
        self.name = (ws.control.disk.data("cluster-name") or b"").decode()
        self._bases = f"refs/layered/{self.name}/"
        self._branches = f"refs/heads/layered-work/{self.name}/"

    def _branch(self, task_id: str, dispatch: int) -> str:
        return f"{self._branches}{task_id}/{dispatch}"

    def send(self, entry: Entry, assignment: Assignment) -> Order:
        """Push the commits that the worker will fetch, and return the worker's order."""
        ws, start = self._ws, entry.base
        if local.task_policy(ws, entry.id).may_write:
            trail, memo = assignment.trail, assignment.memo
            if not trail.base and not entry.branch:
                # If it began in place, that work is in the user's checkout and stays there.
                trail, memo = Trail(), Memo(said=memo.said)
            on_branch = work.claim_branch(ws, entry, trail)
            start = work.pack_up(ws, entry, trail, entry.base, on_branch) or start
            if lease := TreePool(ws).held_by(owner_of(entry)):
                trails.save(ws, entry.id, trail)
                TreePool(ws).give_back(lease)
            assignment = replace(assignment, branch=entry.branch, memo=memo, trail=trail)
        stem = f"{self._bases}{entry.id}/{assignment.dispatch}"
        refs = {f"{stem}-base": entry.base}
        if start != entry.base:
            refs[f"{stem}-start"] = start
        self._remote.push(refs)
        log = f"{assignment.memo.discussion}.jsonl"
        said = ws.disk.data(f"discussions/{log}", limit=LARGEST_LOG)
        return Order(
            assignment=assignment,
            settings=_without_secrets(ws.settings),
            templates=ws.templates.overrides,
            project=self._relative(ws.project) or ".",
            workspace=self._relative(ws.root),
            refs=refs,
            base=entry.base,
            start=start,
            landing_failure=entry.landing_failure,
            branch=self._branch(entry.id, assignment.dispatch),
            discussions={log: said.decode(errors="replace")} if said else {},
            needs_sandbox=entry.source == "planner" and confines_commands(ws.settings),
            needs_closed_network=ws.settings.sandbox.hosts is not None,
        )

    def _relative(self, path: Path) -> str | None:
        return str(path.relative_to(self._ws.top)) if path.is_relative_to(self._ws.top) else None

    def receive(self, task_id: str, dispatch: int, outcome: Outcome) -> None:
        """Fetch the worker's branch and store its files. Safe to repeat after a crash."""
        disk = self._ws.disk
        if outcome.commit:
            self._remote.fetch({self._branch(task_id, dispatch): outcome.commit})
            with self._ws.commit(exclusive=False):
                entry = self._ws.entry(task_id)
            trail = trails.load(self._ws, task_id)
            old = work.claim_branch(self._ws, entry, trail)
            progress = outcome.progress.get("trail.json", "{}")
            was_dropped = msgspec.json.decode(progress, type=Trail).conflicts != trail.conflicts
            was_moved = trail.commit and old != trail.commit  # By the guardian, meanwhile.
            if old != outcome.commit and (was_dropped or was_moved):
                branches.make_free(self._ws.top, f"{task_id}-kept", old)
            branches.move(self._ws.top, entry.branch, old, outcome.commit)
        for name in outcome.progress.keys() & PROGRESS_FILES:
            disk.write(record_path(task_id, name), outcome.progress[name].encode())
        for name, text in outcome.discussions.items():
            if not re.fullmatch(rf"{re.escape(task_id)}(-\d+)?(\.jsonl|-result\.md)", name):
                continue
            if name.endswith(".md"):
                disk.write(f"discussions/{name}", text.encode())
                continue
            # The guardian may have added a follow-up meanwhile.
            known = set((disk.data(f"discussions/{name}", limit=LARGEST_LOG) or b"").split(b"\n"))
            new = [line + b"\n" for line in text.encode().split(b"\n") if line not in known]
            disk.append(f"discussions/{name}", b"".join(new), durable=True)

    def sweep(self) -> None:
        """Delete the remote refs of the tasks that have ended. Their work is fetched already."""
        refs = self._remote.refs(self._bases, self._branches)
        with self._ws.commit(exclusive=False) as ledger:
            spent = [ref for ref in refs if ref.split("/")[-2] not in ledger.open]
        for start in range(0, len(spent), _BATCH):
            self._remote.push(dict.fromkeys(spent[start : start + _BATCH], ""))


def _without_secrets(settings: Settings) -> Settings:
    agents = {
        name: AgentSettings(
            agent.kind,
            model=agent.model,
            perspective=agent.perspective,
            permissions=agent.permissions,
        )
        for name, agent in settings.agents.items()
    }
    return msgspec.structs.replace(
        settings,
        agents=agents,
        notify={},
        cluster=ClusterSettings(),
        sandbox=SandboxSettings(),
        project=None,
    )
