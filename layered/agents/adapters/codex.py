"""Codex, over its app-server protocol: `codex exec` cannot pass a permission prompt on."""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress

from layered import __version__
from layered.agents.accounts import has_a_stale_login
from layered.agents.failures import RACE, classify
from layered.agents.messages import LINGER_S, POLL_S, JsonObject, Rpc, RpcError
from layered.agents.permissions import Action
from layered.agents.protocol import Failure, Session, as_told
from layered.agents.turn import Turn
from layered.contracts.wire import Usage
from layered.messages import _
from layered.sandbox.places import caches

_ASKING = {
    "sandbox": "danger-full-access",
    "approvalPolicy": "untrusted",
    "approvalsReviewer": "user",
}


def _own_sandbox_starts(turn: Turn, program: list[str]) -> bool:
    """What stops bubblewrap often stops Codex's sandbox too, and then each command would fail."""
    with turn.start([*program, "sandbox", "--", "/bin/sh", "-c", ":"]) as child:
        child.send(b"", last=True)
        while child.read():
            pass
    if child.code:
        turn.note("warning", _("its own sandbox cannot start either, so it asks before a command"))
    return not child.code


def converse(turn: Turn) -> None:
    program = turn.settings.command or ["codex"]
    has_sandbox = turn.sandbox != "own" or _own_sandbox_starts(turn, program)
    with turn.start([*program, "app-server"]) as child:
        asks_always = turn.settings.permissions == "deny" or not has_sandbox
        listener = _Listener(turn, asks_always=asks_always)
        rpc = Rpc(child, listener.handle)
        turn.expect_start()
        rpc.request("initialize", {"clientInfo": {"name": "layered", "version": __version__}})
        rpc.notify("initialized")
        listener.thread = _open_thread(turn, rpc, _confinement(turn) if has_sandbox else _ASKING)
        turn.began(listener.thread)
        _take_turn(turn, rpc, listener, turn.call.prompt)
        while answers := listener.new_answers():  # They came as the turn ended.
            _take_turn(turn, rpc, listener, answers)
        child.finish(LINGER_S)
    if listener.ending.text("status") != "completed":
        failure = _failure(listener.ending.part("error"))
        if RACE.search(failure.message) and has_a_stale_login(turn.settings):
            raise Failure("unavailable", failure.message, _("run `codex login`"))
        failure.until = listener.resets_at
        raise failure
    if listener.questions and not turn.call.is_answer(turn.reply.text):
        turn.reply.text = "\n\n".join([turn.reply.text, *listener.questions]).strip()


def _take_turn(turn: Turn, rpc: Rpc, listener: "_Listener", text: str) -> None:
    """Send `text`, and read until the thread and its sub-agents have ended their turns."""
    thread = listener.thread
    listener.working.add(thread)
    form = {"outputSchema": turn.call.schema(is_strict=True)} if turn.call.schema else {}

    def send(method: str, words: str, **more: object) -> JsonObject:
        said = [{"type": "text", "text": words}]
        return rpc.request(method, {"threadId": thread, "input": said, **more})

    turn_id = send("turn/start", text, **form).part("turn").text("id")

    def steer(words: str) -> bool:
        try:
            send("turn/steer", words, expectedTurnId=turn_id)
        except RpcError:  # The turn has just ended.
            return False
        return True

    while listener.working:
        rpc.step(POLL_S)
        if thread not in listener.working:
            continue
        if (answers := listener.new_answers()) and not steer(answers):
            listener.undelivered.append(answers)
        for note in turn.call.notes():
            if not steer(as_told(note)):
                break
            turn.call.on_heard(note)


def _confinement(turn: Turn) -> dict[str, object]:
    """A resumed thread forgets these, so they are passed each time."""
    if turn.call.read_only:
        return {"sandbox": "read-only", "approvalPolicy": "never"}
    # A login shell would reset PATH, which names this tree's own environment.
    config: dict[str, object] = {"allow_login_shell": False}
    if turn.sandbox == "own":
        config["sandbox_workspace_write.network_access"] = True
        config["sandbox_workspace_write.writable_roots"] = [str(path) for path in caches()]
    return {
        "sandbox": "danger-full-access" if turn.sandbox == "whole" else "workspace-write",
        "approvalPolicy": "untrusted" if turn.settings.permissions == "deny" else "on-request",
        "approvalsReviewer": "user",  # Or a model may answer the prompts in our place.
        "config": config,
    }


def _open_thread(turn: Turn, rpc: Rpc, confinement: Mapping[str, object]) -> str:
    resume = turn.call.resume
    params = dict(confinement)
    if turn.settings.model:
        params["model"] = turn.settings.model
    if turn.call.role == "exam":  # A worker could read the hidden tests in its transcript.
        params["ephemeral"] = True
    try:
        if resume:
            where = {"threadId": resume.id, "cwd": str(turn.folder)}
            opened = rpc.request("thread/resume", {**params, **where})
        else:
            # It starts in its own folder. Named as `cwd`, that would be saved as trusted.
            opened = rpc.request("thread/start", params)
    except RpcError as error:
        fix = _("run `codex` by hand to see what it needs")
        raise Failure("session" if resume else "unavailable", error.message, fix) from error
    return opened.part("thread").text("id")


def _failure(error: JsonObject) -> Failure:
    info = error.part("codexErrorInfo")
    status = next(filter(None, (info.part(key).count("httpStatusCode") for key in info)), None)
    message = (
        error.text("additionalDetails") or error.text("message") or _("the turn did not finish")
    )
    if message.startswith("Missing environment variable"):
        return Failure("unavailable", message, _("set that variable"))
    return classify("codex", message, status, error.text("codexErrorInfo"), *info)


def _unwrapped(command: str) -> str:
    """Return the script that Codex wrapped in `bash -lc`, or else `command` as it is."""
    with suppress(ValueError):
        shell, flag, script = shlex.split(command)
        if re.fullmatch(r"(/.*)?/bin/(ba|z)?sh", shell) and flag in ("-c", "-lc"):
            return script
    return command


class _Listener:
    def __init__(self, turn: Turn, *, asks_always: bool) -> None:
        self._asks_always = asks_always
        self._turn = turn
        self._changes: dict[str, Action] = {}
        self._streamed = False
        self._totals: dict[str, Usage] = {}  # By thread.
        self.thread = ""
        self.working: set[str] = set()  # The threads whose turn is under way.
        self.ending = JsonObject()
        self.resets_at: float | None = None
        self.questions: dict[str, Callable[[], str | None]] = {}  # Those that are open.
        self.undelivered: list[str] = []

    def new_answers(self) -> str:
        """What the guardian has answered, and the agent has not been told."""
        found, self.undelivered = self.undelivered, []
        for question, look in list(self.questions.items()):
            if (answer := look()) is not None:
                del self.questions[question]
                found.append(f"To “{question}” the guardian answered: {answer}")
        return "\n".join(found)

    def handle(self, method: str, params: JsonObject) -> object:
        if method.endswith("/requestApproval") or method == "mcpServer/elicitation/request":
            return self._approve(method, params)
        if method == "item/tool/requestUserInput":
            return {"answers": dict(map(self._answer, params.parts("questions")))}
        if not self.thread:
            return None  # History that a resume replays.
        thread = params.text("threadId") or self.thread
        if method in ("item/started", "item/completed"):
            self._item(params.part("item"), thread, done=method == "item/completed")
        elif method == "thread/tokenUsage/updated":
            self._count(thread, params.part("tokenUsage").part("total"))
        elif method == "turn/started":
            self.working.add(thread)
        elif method == "turn/completed":
            self._end(thread, params.part("turn"))
        elif method == "account/rateLimits/updated":
            windows = map(params.part("rateLimits").part, ("primary", "secondary"))
            spent = [w for w in windows if (w.amount("usedPercent") or 0) >= 100]
            self.resets_at = max((w.count("resetsAt") or 0 for w in spent), default=None)
        elif method == "error" and params.get("willRetry"):
            self._turn.retrying(_failure(params.part("error")))
        elif method == "item/agentMessage/delta" and thread == self.thread:
            self._streamed = True
            self._turn.stream(params.text("delta"))
        elif method.startswith("item/reasoning/") and thread == self.thread:
            self._turn.stream(params.text("delta"), reasoning=True)
        return None

    def _end(self, thread: str, ending: JsonObject) -> None:
        self.working.discard(thread)
        if thread == self.thread:
            self.ending = ending
            if ending.text("status") != "completed":
                self.working.clear()

    def _count(self, thread: str, tokens: JsonObject) -> None:
        """Record this call's tokens. Codex counts each thread from its start, so we subtract."""
        self._totals[thread] = Usage(tokens.count("inputTokens"), tokens.count("outputTokens"))
        resume = self._turn.call.resume
        earlier = resume.total if resume else Usage()
        own = self._totals.get(self.thread, earlier)
        others = (usage for name, usage in self._totals.items() if name != self.thread)
        self._turn.reply.usage = sum(others, own.since(earlier))
        self._turn.reply.session = Session(self.thread, own)

    def _item(self, item: JsonObject, thread: str, *, done: bool) -> None:
        turn = self._turn
        kind = item.text("type")
        if kind != "userMessage":
            turn.progressed()
        if kind == "agentMessage" and done and item.parts("questions"):
            for question in item.parts("questions"):
                title = question.text("title")
                self.questions[title] = turn.prompts.aside(title, _labels(question))
        elif kind == "agentMessage" and done and thread == self.thread:
            turn.stream("\n" if self._streamed else item.text("text") + "\n")
            turn.reply.text = item.text("text")
            self._streamed = False
        elif kind == "commandExecution" and done:
            turn.printed(item.text("aggregatedOutput"))
        elif kind == "commandExecution":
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

    def _answer(self, question: JsonObject) -> tuple[str, object]:
        said = self._turn.prompts.ask(question.text("question"), _labels(question))
        return question.text("id"), {"answers": [said]}

    def _approve(self, method: str, params: JsonObject) -> object:
        other = Action("other", method, detail=json.dumps(params, ensure_ascii=False, indent=1))
        if method == "mcpServer/elicitation/request":
            allowed, __ = self._turn.permit(Action("other", params.text("message") or method))
            return {"action": "accept", "content": {}} if allowed else {"action": "decline"}
        if method == "item/permissions/requestApproval":
            allowed, __ = self._turn.permit(
                Action("escape", _("with more rights"), detail=other.detail)
            )
            return {"permissions": params.part("permissions") if allowed else {}}
        if method == "item/fileChange/requestApproval":
            action = self._changes.pop(params.text("itemId"), other)  # The diff came earlier.
        elif method == "item/commandExecution/requestApproval":
            action = self._command(params) or other
        else:
            return None
        allowed, __ = self._turn.permit(action)
        return {"decision": "accept" if allowed else "decline"}

    def _command(self, params: JsonObject) -> Action | None:
        if not (command := _unwrapped(params.text("command"))):
            return None
        if params.text("cwd") not in ("", str(self._turn.folder)):
            command = f"cd {shlex.quote(params.text('cwd'))} && {command}"
        # Under `on-request` Codex runs what stays in its sandbox unasked. A request to leave need
        # not give a reason, so any request may be one.
        reason = params.text("reason")
        stays_inside = self._asks_always and not reason
        return Action("command" if stays_inside else "escape", command, detail=reason)


def _labels(question: JsonObject) -> list[str]:
    options = question.get("options")
    plain = [one for one in options if isinstance(one, str)] if isinstance(options, list) else []
    return plain or [option.text("label") for option in question.parts("options")]
