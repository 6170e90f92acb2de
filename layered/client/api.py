"""Creates a task, follows it to its end, and answers what it asks."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx2

from layered.client.frames import LONGEST_EVENT, Event, read_events
from layered.contracts.request_kinds import KINDS
from layered.errors import LayeredError
from layered.messages import _

_RECONNECTS = 3  # In a row with no event, before polling takes over.
_UNREACHABLE_S = 60  # How long a server may be away while it is polled.


class ApiError(LayeredError):
    """A failed API call. `status` is the HTTP status, or None if no server was reached."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        fixes = {
            None: _("check the address, and that the server runs"),
            401: _("give the server's token"),
        }
        super().__init__(problem, fix=fixes.get(status, ""))
        self.status = status


@dataclass(frozen=True, slots=True)
class Confirmation:
    request_id: str | None
    permission: str
    message: str
    # False for a request that layered leaves to a person, such as an agent's question.
    is_permission: bool = True


@dataclass(frozen=True, slots=True)
class Finish:
    success: bool
    output: str = ""
    error: str = ""


def confirmation_in(data: dict[str, Any]) -> Confirmation:
    """Read a confirmation event. Servers send one of two sets of names."""
    message = data.get("message") or data.get("description") or ""
    name = str(data.get("permission") or data.get("tool") or "")
    # A layered server names the request's kind here, and lists its options. CodeCoder names a tool.
    has_options = isinstance(data.get("args"), dict) and "options" in data["args"]
    decisions = [kind for kind, rules in KINDS.items() if not rules.is_permission]
    is_decision = has_options and name in decisions
    return Confirmation(data.get("requestID"), name, str(message), not is_decision)


def finish_in(data: dict[str, Any]) -> Finish:
    output, error = (str(data.get(key) or "") for key in ("output", "error"))
    return Finish(data.get("success") is True, output, error)


class Client:
    """A client of the task API. Use it in a `with` block, or call `close`."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        http_timeout_s: float = 300,
        sse_timeout_s: float = 600,
        poll_s: float = 1,
    ) -> None:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = (url if "://" in url else f"http://{url}").partition("#")[0].rstrip("/")
        try:
            self._http = httpx2.Client(
                base_url=url, headers=headers, timeout=httpx2.Timeout(http_timeout_s, connect=10)
            )
        except httpx2.InvalidURL as error:
            raise ApiError(_("{url!r} is not an address", url=url)) from error
        self._sse_timeout_s = sse_timeout_s
        self._poll_s = poll_s

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _call(self, method: str, *parts: str, **options: Any) -> dict[str, Any]:
        try:
            response = self._http.request(method, _path(*parts), **options)
        except httpx2.HTTPError as error:
            url = self._http.base_url
            problem = _("{base_url} cannot be reached: {error}", base_url=url, error=error)
            raise ApiError(problem) from error
        code = response.status_code
        with suppress(ValueError):
            match response.json():
                case {"success": True, "data": dict(data)}:
                    return data
                case {"error": str(problem)}:
                    raise ApiError(problem, code)
        problem = _("the server answered {status_code}, and not as the task API", status_code=code)
        raise ApiError(problem, code)

    def create(self, prompt: str, *, agent: str | None = None, model: str | None = None) -> str:
        """Create a task and return its ID. Without `agent`, the server's default agent works."""
        context = {"source": "remote", "client_id": "layered"}
        given = {"prompt": prompt, "agent": agent, "model": model, "context": context}
        body = {key: value for key, value in given.items() if value}
        try:
            task = self._call("POST", json=body, headers={"Idempotency-Key": uuid.uuid4().hex})
        except ApiError as error:
            if agent or error.status != 400 or "agent" not in error.problem.lower():
                raise
            task = self._call("POST", json=body | {"agent": "build"})  # CodeCoder has no default.
        return str(task.get("id"))

    def get(self, task_id: str) -> dict[str, Any]:
        return self._call("GET", task_id)

    def cancel(self, task_id: str) -> None:
        self._call("POST", task_id, "cancel", timeout=20)

    def interact(
        self, task_id: str, request_id: str | None, *, approve: bool, reason: str = ""
    ) -> None:
        """Approve or reject a confirmation. It is no error if somebody else has answered first."""
        action, reply = ("approve", "once") if approve else ("reject", "reject")
        body = {"action": action, "reply": reply}
        body |= {key: text for key, text in (("requestID", request_id), ("reason", reason)) if text}
        try:
            self._call("POST", task_id, "interact", json=body)
        except ApiError as error:
            if error.status != 400:
                raise

    def events(self, task_id: str) -> Iterator[Event]:
        """Yield a task's events up to and including `finish`, each open confirmation once."""
        asked = set()
        for source in self._streamed, self._polled:
            for event in source(task_id):
                if event.type == "confirmation":
                    name = event.data.get("requestID") or event.id
                    if event.data.get("answered") or name in asked:
                        continue
                    asked.add(name)
                yield event
                if event.type == "finish":
                    return

    def _streamed(self, task_id: str) -> Iterator[Event]:
        last_id: str | None = None
        failures = 0
        while failures < _RECONNECTS:
            failures += 1
            resumed_after = last_id
            try:
                with self._http.sse(
                    _path(task_id, "events"),
                    headers={"Last-Event-ID": last_id} if last_id else {},
                    timeout=httpx2.Timeout(self._sse_timeout_s, connect=10),
                    max_event_size=LONGEST_EVENT,
                ) as source:
                    if not source.response.is_success:
                        return
                    for event in read_events(source):
                        if _is_not_after(event.id, resumed_after):
                            continue  # This server does not resume.
                        if event.id and event.id != last_id:
                            last_id = event.id
                            failures = 0
                        yield event
            except httpx2.ReadTimeout:
                return
            except httpx2.HTTPError:
                pass
            time.sleep(0.2 * failures)

    def _polled(self, task_id: str) -> Iterator[Event]:
        reached = time.monotonic()
        while True:
            try:
                task = self.get(task_id)
                reached = time.monotonic()
            except ApiError as error:
                if (error.status or 500) < 500 or time.monotonic() - reached > _UNREACHABLE_S:
                    raise
                task = {}
            if task.get("status") in ("completed", "failed"):
                yield Event("finish", {**task, "success": task["status"] == "completed"})
            elif task.get("status") == "awaiting_approval":
                unnamed = {"message": _("The task waits for approval.")}
                pending = task.get("pendingConfirmation") or unnamed
                yield Event("confirmation", pending, str(task.get("updatedAt")))
            time.sleep(self._poll_s)

    def run(
        self,
        prompt: str,
        *,
        agent: str | None = None,
        model: str | None = None,
        auto_approve: bool = False,
        confirm: Callable[[Confirmation], bool | None] = lambda confirmation: None,
        on_event: Callable[[Event], None] = lambda event: None,
    ) -> Finish:
        """Create a task and wait for it.

        `auto_approve` approves permissions. Every other confirmation goes to `confirm`, and
        where that returns None, the server's guardian decides.
        """
        task_id = self.create(prompt, agent=agent, model=model)
        for event in self.events(task_id):
            on_event(event)
            if event.type == "confirmation":
                asked = confirmation_in(event.data)
                choice = True if auto_approve and asked.is_permission else confirm(asked)
                if choice is not None:
                    self.interact(task_id, asked.request_id, approve=choice)
        return finish_in(event.data)


def _path(*parts: str) -> str:
    return "/".join(["/api/v1/tasks", *(quote(part, safe="") for part in parts)])


def _is_not_after(event_id: str | None, other_id: str | None) -> bool:
    if event_id and other_id and event_id.isdecimal() and other_id.isdecimal():
        return int(event_id) <= int(other_id)
    return False
