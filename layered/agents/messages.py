"""JSON lines over a child's pipes, and the JSON-RPC that Codex and ACP agents share."""

import json
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from layered.agents.protocol import Failure
from layered.system.process import Child

LINGER_S = 2.0  # For a program to save its session and exit after its last message.
POLL_S = 0.2  # For what the guardian says meanwhile.
_LONGEST_LINE = 16 * 1024 * 1024


class JsonObject(dict[str, Any]):
    """A JSON object that gives an empty value for a key that is missing or of another type.

    Agent CLIs add and reshape events without notice.
    """

    def part(self, key: str) -> "JsonObject":
        found = self.get(key)
        return found if isinstance(found, JsonObject) else JsonObject()

    def parts(self, key: str) -> list["JsonObject"]:
        found = self.get(key)
        if not isinstance(found, list):
            return []
        return [item for item in found if isinstance(item, JsonObject)]

    def text(self, key: str) -> str:
        found = self.get(key)
        return found if isinstance(found, str) else ""

    def count(self, key: str) -> int | None:
        found = self.get(key)
        return found if isinstance(found, int) and 0 <= found < 2**53 else None

    def amount(self, key: str) -> float | None:
        found = self.get(key)
        return float(found) if isinstance(found, int | float) and 0 <= found < 1e9 else None


class Ended(Exception):
    """The program ended before its last message."""


class Channel:
    def __init__(self, child: Child) -> None:
        self._child = child
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()

    def send(self, message: dict[str, Any]) -> None:
        self._child.send(json.dumps(message).encode() + b"\n")

    def receive(self, within_s: float | None = None) -> JsonObject:
        """Wait for the next JSON object. Any other line is added to the program's error output.

        The object is empty if the program says nothing `within_s`.
        """
        if within_s is not None and not self._lines and not self._child.wait_for_output(within_s):
            return JsonObject()
        while True:
            while not self._lines:
                self._fill()
            line = self._lines.popleft()
            with suppress(ValueError, RecursionError):
                message = json.loads(line.decode(errors="replace"), object_hook=JsonObject)
                if isinstance(message, JsonObject):
                    return message
            self._child.stderr.add(line[:4096] + b"\n")

    def _fill(self) -> None:
        data = self._child.read()
        if not data and not self._partial:
            raise Ended
        first, *rest = (data or b"\n").split(b"\n")
        if len(self._partial) < _LONGEST_LINE:
            self._partial += first
        if rest:
            self._lines.extend([bytes(self._partial), *rest[:-1]])
            self._partial = bytearray(rest[-1])


class RpcError(Failure):
    def __init__(self, error: JsonObject) -> None:
        details = error.part("data").text("details")
        super().__init__("error", f"{error.text('message')} {details}".strip())
        self.code = error.get("code")
        self.details = error.part("data")


class Rpc:
    """A JSON-RPC client on a child's pipes.

    `handle` gets each notification and request from the child. For a request it returns the result,
    or None if it does not know the method.
    """

    def __init__(self, child: Child, handle: Callable[[str, JsonObject], object]) -> None:
        self._channel = Channel(child)
        self._handle = handle
        self._sent = 0

    def notify(self, method: str) -> None:
        self._channel.send({"jsonrpc": "2.0", "method": method})

    def request(self, method: str, params: dict[str, Any]) -> JsonObject:
        self._sent += 1
        self._channel.send({"jsonrpc": "2.0", "id": self._sent, "method": method, "params": params})
        while True:
            message = self.step()
            if "method" not in message and message.get("id") == self._sent:
                if "error" in message:
                    raise RpcError(message.part("error"))
                return message.part("result")

    def step(self, within_s: float | None = None) -> JsonObject:
        """Receive and return one message. A notification or a request is handled first."""
        message = self._channel.receive(within_s)
        if method := message.text("method"):
            result = self._handle(method, message.part("params"))
            if "id" in message:
                unknown = {"error": {"code": -32601, "message": "method not found"}}
                body = unknown if result is None else {"result": result}
                self._channel.send({"jsonrpc": "2.0", "id": message["id"], **body})
        return message
