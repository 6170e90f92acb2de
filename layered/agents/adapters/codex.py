"""Codex, over its app-server protocol: `codex exec` cannot pass a permission prompt on."""

import json
import shlex
from contextlib import suppress
from pathlib import PurePath

from layered import __version__
from layered.agents.messages import LINGER_S, JsonObject, Rpc, RpcError
from layered.agents.permissions import Action
from layered.agents.protocol import Failure, Session, Turn, from_status
from layered.contracts.wire import Usage

_LOGIN_GRACE_S = 4
_NAMED_STATUSES = {"unauthorized": 401, "usageLimitExceeded": 429, "rateLimitExceeded": 429}


def converse(turn: Turn) -> None:
    with turn.start([*(turn.settings.command or ["codex"]), "app-server"]) as child:
        listener = _Listener(turn)
        rpc = Rpc(child, listener.handle)
        turn.expect_start()
        rpc.request("initialize", {"clientInfo": {"name": "layered", "version": __version__}})
        turn.expect(None)
        rpc.notify("initialized")
        listener.thread = _open_thread(turn, rpc)
        turn.began(listener.thread)
        text = [{"type": "text", "text": turn.call.prompt}]
        rpc.request("turn/start", {"threadId": listener.thread, "input": text})
        while listener.ending is None:
            rpc.step()
        child.finish(LINGER_S)
    if listener.ending.text("status") != "completed":
        raise _failure(listener.ending.part("error"))


def _open_thread(turn: Turn, rpc: Rpc) -> str:
    read_only = turn.call.read_only
    resume = turn.call.resume
    # A resumed thread forgets its sandbox, so these are passed each time.
    params: dict[str, object] = {
        "cwd": str(turn.folder),
        "approvalPolicy": "never" if read_only else "untrusted",
        "sandbox": "read-only" if read_only else "workspace-write",
    }
    if turn.settings.model:
        params["model"] = turn.settings.model
    try:
        if resume:
            opened = rpc.request("thread/resume", {**params, "threadId": resume.id})
        else:
            opened = rpc.request("thread/start", params)
    except RpcError as error:
        fix = "run `codex` by hand to see what it needs"
        raise Failure("session" if resume else "unavailable", error.message, fix) from error
    return opened.part("thread").text("id")


def _failure(error: JsonObject) -> Failure:
    info = error.part("codexErrorInfo")
    statuses = [info.part(key).count("httpStatusCode") for key in info]
    names = [error.text("codexErrorInfo"), *info]
    status = next(filter(None, [*statuses, *map(_NAMED_STATUSES.get, names)]), None)
    message = error.text("additionalDetails") or error.text("message") or "the turn did not finish"
    if message.startswith("Missing environment variable"):
        return Failure("unavailable", message, "set that variable")
    return from_status(status, message, "codex")


def _unwrapped(command: str) -> str:
    """Return the script that Codex wrapped in `bash -lc`, or else `command` as it is."""
    with suppress(ValueError):
        shell, flag, script = shlex.split(command)
        path = PurePath(shell)
        if (
            path.name in ("bash", "sh", "zsh")
            and flag in ("-c", "-lc")
            and path.parent.name == "bin"
        ):
            return script if path.is_absolute() else command
    return command


class _Listener:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._changes: dict[str, Action] = {}
        self._streamed = False
        self._refused = False
        self.thread = ""
        self.ending: JsonObject | None = None

    def handle(self, method: str, params: JsonObject) -> object:
        if method.endswith("/requestApproval") or method == "mcpServer/elicitation/request":
            return self._approve(method, params)
        if not self.thread or params.text("threadId") not in ("", self.thread):
            return None  # History that a resume replays, or a sub-agent.
        turn = self._turn
        if method == "item/agentMessage/delta":
            self._streamed = True
            turn.stream(params.text("delta"))
        elif method.startswith("item/reasoning/"):
            turn.stream(params.text("delta"), reasoning=True)
        elif method in ("item/started", "item/completed"):
            self._item(params.part("item"), done=method == "item/completed")
        elif method == "thread/tokenUsage/updated":
            self._count(params.part("tokenUsage").part("total"))
        elif method == "error" and params.get("willRetry"):
            failure = _failure(params.part("error"))
            turn.note("warning", f"retrying: {failure.message}")
            if failure.kind == "unavailable" and not self._refused:
                self._refused = True
                turn.expect(failure, _LOGIN_GRACE_S)
        elif method == "turn/completed":
            self.ending = params.part("turn")
        return None

    def _count(self, tokens: JsonObject) -> None:
        """Record this call's tokens. Codex counts over the whole conversation, so we subtract."""
        total = Usage(tokens.count("inputTokens"), tokens.count("outputTokens"))
        resume = self._turn.call.resume
        reply = self._turn.reply
        reply.usage = total.since(resume.total if resume else Usage())
        reply.session = Session(self.thread, total)

    def _item(self, item: JsonObject, *, done: bool) -> None:
        turn = self._turn
        kind = item.text("type")
        if kind != "userMessage":
            self._refused = False
            turn.expect(None)
        if kind == "agentMessage" and done:
            turn.stream("\n" if self._streamed else item.text("text") + "\n")
            turn.reply.text = item.text("text")
            self._streamed = False
        elif kind == "commandExecution" and not done:
            turn.note("tool", _unwrapped(item.text("command")))
        elif kind == "mcpToolCall" and not done:
            turn.note("tool", f"{item.text('server')}.{item.text('tool')}")
        elif kind == "fileChange" and not done:
            changes = item.parts("changes")
            moves = [change.part("kind").text("move_path") for change in changes]
            paths = (*(change.text("path") for change in changes), *filter(None, moves))
            diff = "\n".join(change.text("diff") for change in changes)
            self._changes[item.text("id")] = Action("edit", f"Edit {', '.join(paths)}", paths, diff)
            turn.note("tool", self._changes[item.text("id")].text)

    def _approve(self, method: str, params: JsonObject) -> object:
        other = Action("other", method, detail=json.dumps(params, ensure_ascii=False, indent=1))
        if method == "mcpServer/elicitation/request":
            allowed, _ = self._turn.permit(Action("other", params.text("message") or method))
            return {"action": "accept", "content": {}} if allowed else {"action": "decline"}
        if method == "item/fileChange/requestApproval":
            action = self._changes.pop(params.text("itemId"), other)  # The diff came earlier.
        elif method == "item/commandExecution/requestApproval":
            command = _unwrapped(params.text("command"))
            elsewhere = params.text("cwd") not in ("", str(self._turn.folder))
            prefix = f"cd {shlex.quote(params.text('cwd'))} && " if elsewhere else ""
            action = Action("command", prefix + command) if command else other
        else:
            return None
        allowed, _ = self._turn.permit(action)
        return {"decision": "accept" if allowed else "decline"}
