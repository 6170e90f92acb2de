"""Carries `layered ask` out of a sandbox, where the workspace cannot be written.

The asker leaves a file in a shared folder. The agent's call puts the question to the guardian, and
writes the request's ID and then the answer beside it.
"""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from layered.contracts.wire import Answer, Port, Question
from layered.errors import InvalidError, StoreError
from layered.system.disk import Disk

VARIABLE = "LAYERED_QUESTIONS"
_MOST = 100  # In one call.


class Asker:
    """The side inside the sandbox."""

    def __init__(self, folder: Path, text: str, options: list[str]) -> None:
        self._disk = Disk(folder)
        self._name = os.urandom(8).hex()
        self._disk.write(f"{self._name}.question", msgspec.json.encode((text, options)))

    def request_id(self) -> str:
        return self._wait_for("id").decode()

    def answer(self) -> Answer:
        return msgspec.json.decode(self._wait_for("answer"), type=Answer)

    def _wait_for(self, suffix: str) -> bytes:
        while (data := self._disk.data(f"{self._name}.{suffix}")) is None:
            time.sleep(0.05)
        return data


class Carrier:
    """The side outside. `given` are the answers that came while the task was parked."""

    def __init__(
        self, folder: Path, port: Port, clean: Callable[[str], str], given: list[Answer]
    ) -> None:
        self._disk = Disk(folder)
        self._port = port
        self._clean = clean
        self._given = given
        self._seen: set[str] = set()
        self._open: dict[str, str] = {}

    def carry(self) -> None:
        # The folder is the agent's to write, so nothing in it may stop the call.
        with suppress(InvalidError, StoreError, OSError, msgspec.MsgspecError):
            for file in set(os.listdir(self._disk.root)) - self._seen:
                if file.endswith(".question") and len(self._seen) < _MOST:
                    self._seen.add(file)
                    self._put(file.removesuffix(".question"))
            for name, request_id in list(self._open.items()):
                if answer := self._port.answer_to(request_id):
                    del self._open[name]
                    self._disk.write(f"{name}.answer", msgspec.json.encode(answer))

    def _put(self, name: str) -> None:
        data = self._disk.data(f"{name}.question") or b""
        text, options = msgspec.json.decode(data, type=tuple[str, list[str]])
        question = Question.from_agent(text, options, self._clean)
        for answer in self._given:
            if answer.request.is_same_as(question):
                self._disk.write(f"{name}.answer", msgspec.json.encode(answer))
                self._disk.write(f"{name}.id", answer.request.id.encode())
                return
        self._open[name] = self._port.offer(question)
        self._disk.write(f"{name}.id", self._open[name].encode())
