"""The control folder: what no file in the project may decide. Losing it costs only re-approval."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from layered.contracts.wire import Answer
from layered.errors import InvalidError
from layered.messages import _
from layered.system.disk import digest
from layered.system.locks import Lock
from layered.system.state_home import private_folder

WORKSPACE_VARIABLE = "LAYERED_WORKSPACE"
GRANTS = "always-allowed"
_LOADED_AT = time.time_ns()


def tree_lock(project: Path) -> Lock:
    """The lock of a working tree, shared by all the workspaces whose tasks run there."""
    return Lock(private_folder(project), "tree")


@contextmanager
def holding_tree_briefly(project: Path, fix: str = "") -> Iterator[None]:
    """Hold a tree for a command of the guardian's, which does not wait for a task."""
    with tree_lock(project).held(wait_s=3) as is_ours:
        if not is_ours:
            problem = _("a task is working in the project")
            raise InvalidError(problem, fix=fix or _("wait for it, or cancel it"))
        yield


class Control:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self.disk = private_folder(workspace)

    def lock(self, name: str) -> Lock:
        return Lock(self.disk, name)

    def strategist_lock(self) -> Lock:
        return self.lock("strategist")

    def lane_lock(self, lane: int) -> Lock:
        return self.lock(f"lane-{lane}")

    def served_lanes(self) -> list[int]:
        """The lanes that have a live executor."""
        names = [name[5:] for name in self.disk.names("locks") if name.startswith("lane-")]
        return sorted(int(name) for name in names if self.lane_lock(int(name)).is_held())

    def run_id(self) -> str:
        """Tell one run from another. With no strategist, a run is this process."""
        info = self.disk.stat("locks/strategist")
        is_led = info and self.strategist_lock().is_held()
        return str(info.st_mtime_ns) if info and is_led else f"{os.getpid()}-{_LOADED_AT}"

    def is_trusted(self) -> bool:
        return self.disk.stat("trusted") is not None

    def suspect(self, settings: bytes) -> None:
        self.disk.write("suspect", digest(settings).encode(), durable=True)

    def is_suspect(self, settings: bytes) -> bool:
        return self.disk.data("suspect") == digest(settings).encode()

    def trust(self) -> None:
        self.disk.remove("suspect")
        self.disk.write("trusted", os.fsencode(self._workspace) + b"\n", durable=True)

    def allowed(self) -> list[str]:
        """The commands that the guardian let run unattended, for the current goal."""
        return (self.disk.data("allowed") or b"").decode().splitlines()

    def allow(self, commands: list[str]) -> None:
        self.disk.write("allowed", "\n".join(commands).encode(), durable=True)

    def grants(self) -> list[str]:
        """What the guardian has answered `always` to, one grant a line."""
        return (self.disk.data(GRANTS) or b"").decode(errors="replace").splitlines()

    def grant(self, grants: list[str]) -> None:
        lines = dict.fromkeys([*self.grants(), *grants])
        self.disk.write(GRANTS, "".join(f"{line}\n" for line in lines).encode(), durable=True)

    def run_command(self) -> str:
        """The command that goes on as the last run did, with its flags."""
        return (self.disk.data("run-command") or b"layered run").decode()

    def remember_run_command(self, command: str) -> None:
        self.disk.write("run-command", command.encode())

    def approved(self, task_id: str) -> bytes | None:
        """The last text of a task that the guardian stands behind. It is what runs."""
        return self.disk.data(f"tasks/{task_id}.md")

    def approve(self, task_id: str, data: bytes | None, *, durable: bool = False) -> None:
        if data is None:
            self.disk.remove(f"tasks/{task_id}.md")
        else:
            self.disk.write(f"tasks/{task_id}.md", data, durable=durable)

    def answer(self, request_id: str) -> Answer | None:
        return self.disk.load(f"answers/{request_id}.json", Answer)

    def keep_answer(self, request_id: str, answer: Answer | None) -> None:
        name = f"answers/{request_id}.json"
        if answer is None:
            self.disk.remove(name)
        else:
            self.disk.write(name, msgspec.json.encode(answer), durable=True)
