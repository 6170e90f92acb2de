"""Any agent that speaks the Agent Client Protocol, Gemini CLI among them."""

import json
from pathlib import Path

from layered.agents.adapters.command import LONGEST_REPLY
from layered.agents.messages import LINGER_S, JsonObject, Rpc, RpcError
from layered.agents.permissions import Action
from layered.agents.protocol import Failure, Session, Turn, from_status
from layered.contracts.wire import Usage

_NEEDS_LOGIN = -32000


def converse_gemini(turn: Turn) -> None:
    argv = [*(turn.settings.command or ["gemini"]), "--acp", "--skip-trust"]
    argv += ["--approval-mode", "default"]
    if turn.call.read_only:
        argv += ["--policy", str(Path(__file__).with_name("gemini-read-only.toml"))]
    if turn.settings.model:
        argv += ["-m", turn.settings.model]
    ending = _converse(turn, argv, {"GEMINI_CLI_NO_RELAUNCH": "true"}, model=None)
    # Gemini ends a stream that was cut like any other turn, but counts no tokens for it.
    if ending.part("usage").count("totalTokens") == 0:
        raise Failure("error", "the model's reply was cut off")


def converse(turn: Turn) -> None:
    _converse(turn, turn.settings.command, {}, model=turn.settings.model)


def _converse(turn: Turn, argv: list[str], env: dict[str, str], *, model: str | None) -> JsonObject:
    program = Path(argv[0]).name
    with turn.start(argv, env) as child:
        listener = _Listener(turn)
        rpc = Rpc(child, listener.handle)
        turn.expect_start()
        try:
            agent = rpc.request("initialize", {"protocolVersion": 1, "clientCapabilities": {}})
            turn.expect(None)
            session_id = _open_session(turn, rpc, agent.part("agentCapabilities"))
            if model:
                rpc.request("session/set_model", {"sessionId": session_id, "modelId": model})
            turn.began(session_id)
            listener.live = True
            prompt = [{"type": "text", "text": turn.call.prompt}]
            ending = rpc.request("session/prompt", {"sessionId": session_id, "prompt": prompt})
        except RpcError as error:
            if error.code == _NEEDS_LOGIN or not listener.live:
                fix = f"log in to {program} or set its API key, and check its settings"
                raise Failure("unavailable", error.message, fix) from error
            wrong_key = error.code == 400 and "API_KEY_INVALID" in error.message
            raise from_status(401 if wrong_key else error.code, error.message, program) from error
        child.finish(LINGER_S)
    usage = ending.part("usage")
    turn.reply.usage += Usage(usage.count("inputTokens"), usage.count("outputTokens"))
    if ending.text("stopReason") != "end_turn":
        raise Failure("error", f"it stopped early: {ending.text('stopReason')}")
    return ending


def _open_session(turn: Turn, rpc: Rpc, capabilities: JsonObject) -> str:
    params = {"cwd": str(turn.folder), "mcpServers": []}
    if not (resume := turn.call.resume):
        return rpc.request("session/new", params).text("sessionId")
    if not capabilities.get("loadSession"):
        raise Failure("session", "this agent cannot resume a conversation")
    try:
        rpc.request("session/load", {**params, "sessionId": resume.id})
    except RpcError as error:
        raise Failure("session", error.message) from error
    return resume.id


def _action(tool: JsonObject, folder: Path) -> Action:
    title = tool.text("title") or "a tool"
    arguments = tool.part("rawInput")
    content = tool.parts("content")
    parts = [*tool.parts("locations"), *content]
    paths = tuple(part.text("path") for part in parts if part.text("path"))
    if tool.text("kind") == "execute":
        place = "".join(part.part("content").text("text") for part in content)
        if place.startswith("[in "):  # Gemini's note of a folder other than the project.
            return Action("other", f"{title} {place}")
        return Action("command", arguments.text("command") or title)
    if tool.text("kind") in ("read", "search"):
        return Action("read", title, paths or (str(folder),))
    if tool.text("kind") in ("edit", "delete", "move") and paths:
        new = "\n".join(part.text("newText") for part in content)
        return Action("edit", f"Edit {', '.join(dict.fromkeys(paths))}", paths, new)
    detail = json.dumps(arguments, ensure_ascii=False) if arguments else ""
    return Action("other", title, detail=detail)


class _Listener:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._tool = JsonObject()
        self.live = False  # False until the prompt: loading a session first replays its history.

    def handle(self, method: str, params: JsonObject) -> object:
        if method == "session/request_permission":
            return self._permit(params)
        if method == "session/update" and self.live:
            self._update(params.text("sessionId"), params.part("update"))
        return None

    def _update(self, session_id: str, update: JsonObject) -> None:
        turn = self._turn
        kind = update.text("sessionUpdate")
        text = update.part("content").text("text")
        if kind == "agent_message_chunk":
            turn.reply.text = (turn.reply.text + text)[-LONGEST_REPLY:]
            turn.stream(text)
        elif kind == "agent_thought_chunk":
            turn.stream(text, reasoning=True)
        elif kind == "tool_call":
            turn.reply.text = ""  # The reply is what follows the last tool.
            self._tool = update
            turn.note("tool", update.text("title"))
        elif kind == "usage_update" and update.part("cost").text("currency") == "USD":
            total = Usage(cost_usd=update.part("cost").amount("amount"))
            turn.reply.usage = total.since(turn.call.resume.total if turn.call.resume else Usage())
            turn.reply.session = Session(session_id, total)

    def _permit(self, params: JsonObject) -> object:
        tool = params.part("toolCall")
        if tool.get("toolCallId") == self._tool.get("toolCallId"):
            tool = JsonObject({**self._tool, **tool})
        allowed, _ = self._turn.permit(_action(tool, self._turn.folder))
        wanted = "allow_once" if allowed else "reject_once"
        for option in params.parts("options"):
            if option.text("kind") == wanted:
                return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}
        return {"outcome": {"outcome": "cancelled"}}
