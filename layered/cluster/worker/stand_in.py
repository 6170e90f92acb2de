"""A task's stand-in workspace on a worker, for its discussion and for `layered ask`."""

import shutil
from pathlib import Path

from layered.cluster.messages import Order
from layered.cluster.worker.port import WorkerPort
from layered.contracts.wire import Answer, Artifact, Progress, Question, Request
from layered.messages import _
from layered.panels.log import LARGEST_LOG
from layered.store import requests
from layered.store.workspace import Workspace, record_path


class StandInWorkspace:
    def __init__(self, root: Path, order: Order, port: WorkerPort) -> None:
        self.ws = Workspace(root)
        self._port = port
        self._given = order.assignment.answers
        self._forwarded: dict[str, str] = {}
        self.close()  # What a worker that was killed left.
        self.ws.disk.make_root()
        for name, text in order.discussions.items():
            self.ws.disk.write(f"discussions/{Path(name).name}", text.encode())

    def forward(self) -> None:
        """Pass the agent's questions to the strategist, and the answers back."""
        for request in list(self.ws.refresh().requests.values()):
            if answer := self._answer(request):
                with self.ws.commit():
                    requests.close(self.ws, Answer(request, answer.option, answer.text))

    def _answer(self, request: Request) -> Answer | None:
        question = Question(kind="ask", message=request.message, options=request.options)
        for answer in self._given:  # While the task was parked.
            if answer.request.is_same_as(question):
                return answer
        if request.id not in self._forwarded:
            self._forwarded[request.id] = self._port.offer(question)
        return self._port.answer_to(self._forwarded[request.id])

    def hand_in(self) -> dict[str, str]:
        """Send the tasks that the agent added to the record, and return the discussion's files."""
        disk = self.ws.disk
        self.forward()
        for entry in self.ws.refresh().open.values():
            text = disk.data(record_path(entry.id)) or b""
            name = f"proposed/{entry.id}.md"
            self._port.emit(Artifact(name, text.decode(errors="replace")))
            note = _(
                "the agent proposed a task; `layered add --file` queues {name} from the record",
                name=name,
            )
            self._port.emit(Progress("warning", note))
        names = [name for name in disk.names("discussions") if name.endswith((".jsonl", ".md"))]
        return {
            name: (disk.data(f"discussions/{name}", limit=LARGEST_LOG) or b"").decode(
                errors="replace"
            )
            for name in names
        }

    def close(self) -> None:
        for folder in self.ws.root, self.ws.control.disk.root:
            shutil.rmtree(folder, ignore_errors=True)
