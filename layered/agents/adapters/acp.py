"""Any agent that speaks the Agent Client Protocol."""

import json
import re
import shlex
from pathlib import Path

from msgspec.structs import replace

from layered.agents.failures import classify, status_in
from layered.agents.messages import LINGER_S, JsonObject, Rpc, RpcError
from layered.agents.permissions import Action
from layered.agents.protocol import LONGEST_REPLY, Failure, Session
from layered.agents.turn import Turn
from layered.contracts.wire import Usage
from layered.messages import _

_NEEDS_LOGIN = -32000
_MOST_RESTARTS = 10  # Of a turn that a denial ended.
# Without this, OpenCode asks for nothing.
_ASKING = {"OPENCODE_PERMISSION": '{"edit":"ask","bash":"ask","webfetch":"ask"}'}
# Copilot sends its own notices as the model's text, in chunks with no line end.
_NOTICE = re.compile(r"(Info|Warning|Error): [^\n]{10,}")


def converse(turn: Turn) -> None:
    is_free = turn.sandbox == "whole" or turn.settings.permissions == "allow"
    variables = {} if is_free and not turn.call.read_only else _ASKING
    talk(turn, Listener(turn), turn.settings.command, variables, model=turn.settings.model)


def talk(
    turn: Turn, listener: "Listener", argv: list[str], env: dict[str, str], *, model: str | None
) -> None:
    program = Path(argv[0]).name
    with turn.start(argv, env) as child:
        rpc = Rpc(child, listener.handle)
        turn.expect_start()
        try:
            agent = rpc.request("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
            session_id, session = _open_session(turn, rpc, agent.part("agentCapabilities"))
            if model:
                _choose_model(rpc, session_id, session, model)
            turn.began(session_id)
            listener.live = True
            ending = _prompt(turn, rpc, listener, session_id)
        except RpcError as error:
            if error.code == _NEEDS_LOGIN or not listener.live:
                fix = _("log in to {program} or set its API key, and check its settings")
                raise Failure("unavailable", error.message, fix.format(program=program)) from error
            is_status = isinstance(error.code, int) and error.code > 0
            said = f"{error.message} {json.dumps(error.details)}"
            status = error.code if is_status else status_in(said)
            raise classify(program, error.message, status) from error
        child.finish(LINGER_S)
    if (reason := ending.text("stopReason")) != "end_turn":
        raise classify(program, _("it stopped early: {reason}", reason=reason), None, reason)
    if listener.error and not turn.reply.text.strip():
        raise classify(program, listener.error, status_in(listener.error))


def _prompt(turn: Turn, rpc: Rpc, listener: "Listener", session_id: str) -> JsonObject:
    """Send the prompt. Some agents end their turn at a denial, and are then told to go on."""
    text = turn.call.prompt
    for __ in range(_MOST_RESTARTS):
        listener.denial = ""
        params = {"sessionId": session_id, "prompt": [{"type": "text", "text": text}]}
        ending = rpc.request("session/prompt", params)
        usage = ending.part("usage")
        turn.reply.usage += Usage(usage.count("inputTokens"), usage.count("outputTokens"))
        if not listener.denial or turn.reply.text.strip():
            break
        text = f"{listener.denial} Go on with the task in another way, or report what is missing."
    return ending


def _open_session(turn: Turn, rpc: Rpc, capabilities: JsonObject) -> tuple[str, JsonObject]:
    params = {"cwd": str(turn.folder), "mcpServers": []}
    if not (resume := turn.call.resume):
        session = rpc.request("session/new", params)
        return session.text("sessionId"), session
    if capabilities.get("loadSession"):
        method = "session/load"
    elif "resume" in capabilities.part("sessionCapabilities"):
        method = "session/resume"
    else:
        raise Failure("session", _("this agent cannot resume a conversation"))
    try:
        return resume.id, rpc.request(method, {**params, "sessionId": resume.id})
    except RpcError as error:
        raise Failure("session", error.message) from error


def _choose_model(rpc: Rpc, session_id: str, session: JsonObject, model: str) -> None:
    for option in session.parts("configOptions"):
        if option.text("category") == "model":
            choice = {"sessionId": session_id, "configId": option.text("id"), "value": model}
            rpc.request("session/set_config_option", choice)
            return
    rpc.request("session/set_model", {"sessionId": session_id, "modelId": model})  # The older way.


class Listener:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._tools: dict[str, JsonObject] = {}  # Those under way. An update holds only the news.
        self.live = False  # False until the prompt: loading a session first replays its history.
        self.denial = ""  # Why the last prompt was denied, until the agent goes on.
        self.error = ""

    def handle(self, method: str, params: JsonObject) -> object:
        if method == "session/request_permission":
            return self._permit(params)
        if method == "session/update" and self.live:
            self.update(params.text("sessionId"), params.part("update"))
        return None

    def update(self, session_id: str, update: JsonObject) -> None:
        turn = self.turn
        kind = update.text("sessionUpdate")
        text = update.part("content").text("text")
        if kind == "agent_message_chunk" and not turn.reply.text and _NOTICE.fullmatch(text):
            self.error = text if text.startswith("Error") else self.error
            turn.note("warning", text)
        elif kind == "agent_message_chunk":
            turn.reply.text = (turn.reply.text + text)[-LONGEST_REPLY:]
            turn.stream(text)
        elif kind == "agent_thought_chunk":
            turn.stream(text, reasoning=True)
        elif kind == "tool_call":
            turn.reply.text = self.denial = self.error = ""  # The reply follows the last tool.
            turn.note("tool", self._tool(update).text("title"))
        elif kind == "tool_call_update":
            self._tool(update)
            if update.text("status") in ("completed", "failed"):
                del self._tools[update.text("toolCallId")]
                turn.printed(self.output(update))
        elif kind == "usage_update" and update.part("cost").text("currency") == "USD":
            total = Usage(cost_usd=update.part("cost").amount("amount"))
            cost = total.since(turn.call.resume.total if turn.call.resume else Usage()).cost_usd
            turn.reply.usage = replace(turn.reply.usage, cost_usd=cost)
            turn.reply.session = Session(session_id, total)

    def _tool(self, update: JsonObject) -> JsonObject:
        """All that is known of a tool's call, with this update."""
        known = self._tools.setdefault(update.text("toolCallId"), JsonObject())
        known.update({key: value for key, value in update.items() if value})
        return known

    def output(self, tool: JsonObject) -> str:
        return "\n".join(part.part("content").text("text") for part in tool.parts("content"))

    def action(self, tool: JsonObject) -> Action:
        title = tool.text("title") or "a tool"
        arguments = tool.part("rawInput")
        content = tool.parts("content")
        parts = [*tool.parts("locations"), *content]
        paths = tuple(part.text("path") for part in parts if part.text("path"))
        if tool.text("kind") == "execute":
            command = arguments.text("command") or title
            if folder := arguments.text("workdir") or arguments.text("cwd"):
                command = f"cd {shlex.quote(folder)} && {command}"
            return Action("command", command)
        if tool.text("kind") in ("read", "search"):
            return Action("read", title, paths or (str(self.turn.folder),))
        if tool.text("kind") in ("edit", "delete", "move") and paths:
            new = "\n".join(part.text("newText") for part in content)
            return Action("edit", f"Edit {', '.join(dict.fromkeys(paths))}", paths, new)
        detail = json.dumps(arguments, ensure_ascii=False) if arguments else ""
        return Action("other", title, detail=detail)

    def _permit(self, params: JsonObject) -> object:
        self.turn.reply.text = ""
        allowed, why = self.turn.permit(self.action(self._tool(params.part("toolCall"))))
        self.denial = "" if allowed else why
        wanted = "allow_once" if allowed else "reject_once"
        for option in params.parts("options"):
            if option.text("kind") == wanted:
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
        return {"outcome": {"outcome": "cancelled"}}
