"""Claude Code, over its stream-json protocol."""

import json

from layered.agents.messages import LINGER_S, Channel, JsonObject
from layered.agents.permissions import Action
from layered.agents.protocol import Failure, Session, Turn, from_status
from layered.contracts.wire import Usage

_READING = ("Read", "Grep", "Glob")
_EDITING = ("Write", "Edit", "MultiEdit", "NotebookEdit")
# Tools that are turned off. Nobody is there to answer the first two, and the third would move the
# work away from the checks.
_UNUSABLE = "AskUserQuestion,EnterPlanMode,EnterWorktree"
_LOGIN_GRACE_S = 4  # A login that has only expired is refreshed on the next try.


def argv(turn: Turn) -> list[str]:
    words = [*(turn.settings.command or ["claude"]), "-p", "--verbose"]
    words += ["--output-format", "stream-json", "--input-format", "stream-json"]
    words += ["--permission-prompt-tool", "stdio", "--permission-mode", "default"]
    if turn.call.read_only:
        words += ["--tools", ",".join(_READING), "--strict-mcp-config"]
    else:
        words += ["--disallowedTools", _UNUSABLE]
    if turn.settings.model:
        words += ["--model", turn.settings.model]
    if turn.call.resume:
        words += ["--resume", turn.call.resume.id]
    return words


def converse(turn: Turn) -> None:
    with turn.start(argv(turn)) as child:
        channel = Channel(child)
        turn.expect_start()
        channel.send({"type": "user", "message": {"role": "user", "content": turn.call.prompt}})
        error = ""
        refused = False
        while (message := channel.receive()).text("type") != "result":
            if message.text("subtype") == "api_retry":
                refused = _retrying(turn, message, refused)
                continue
            turn.expect(None)
            refused = False
            if message.text("subtype") == "init":
                turn.began(message.text("session_id"))
            elif message.text("type") == "assistant":
                error = message.text("error")
                _show(turn, message.part("message"))
            elif message.text("type") == "control_request":
                channel.send({"type": "control_response", "response": _respond(turn, message)})
        child.finish(LINGER_S)
        _conclude(turn, message, error)


def _retrying(turn: Turn, message: JsonObject, refused: bool) -> bool:
    """Note a retry of the API, and return whether the login has been refused so far.

    A refusal sets a short deadline: Claude retries a wrong key for three minutes, so we do not wait
    for its verdict.
    """
    status = message.get("error_status")
    error = message.text("error")
    turn.note("warning", f"retrying after {status or 'a network error'}: {error}")
    if status in (401, 403) and not refused:
        turn.expect(from_status(status, error, "claude"), _LOGIN_GRACE_S)
    return refused or status in (401, 403)


def _show(turn: Turn, message: JsonObject) -> None:
    for block in message.parts("content"):
        if block.text("type") == "tool_use":
            turn.note("tool", _action(block.text("name"), block.part("input")).text)
        elif block.text("type") == "thinking":
            turn.stream(block.text("thinking") + "\n", reasoning=True)
        else:
            turn.stream(block.text("text") + "\n")


def _action(tool: str, arguments: JsonObject) -> Action:
    path = arguments.text("file_path") or arguments.text("notebook_path") or arguments.text("path")
    if tool == "Bash":
        return Action("command", arguments.text("command"))
    if tool in _READING:
        return Action("read", f"{tool} {path or arguments.text('pattern')}", (path or ".",))
    detail = json.dumps(arguments, ensure_ascii=False, indent=1)
    if tool in _EDITING and path:
        return Action("edit", f"{tool} {path}", (path,), detail)
    return Action("other", tool, detail=detail)


def _respond(turn: Turn, message: JsonObject) -> dict[str, object]:
    request = message.part("request")
    request_id = message.get("request_id")
    if request.text("subtype") != "can_use_tool":
        return {"subtype": "error", "request_id": request_id, "error": "not supported"}
    allowed, why = turn.permit(_action(request.text("tool_name"), request.part("input")))
    response = (
        {"behavior": "allow", "updatedInput": request.part("input")}
        if allowed
        else {"behavior": "deny", "message": why}
    )
    return {"subtype": "success", "request_id": request_id, "response": response}


def _conclude(turn: Turn, result: JsonObject, error: str) -> None:
    if result.text("startup_failure_reason") == "resume_target_not_found":
        raise Failure("session", "the conversation was not found")
    reply = turn.reply
    usage = result.part("usage")
    kinds = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
    input_tokens = sum(usage.count(kind) or 0 for kind in kinds) if usage else None
    # Tokens are this call's, but the cost is the whole conversation's.
    total = Usage(cost_usd=result.amount("total_cost_usd"))
    earlier = turn.call.resume.total if turn.call.resume else Usage()
    reply.usage = Usage(input_tokens, usage.count("output_tokens")) + total.since(earlier)
    if session_id := result.text("session_id") or (reply.session and reply.session.id):
        reply.session = Session(session_id, total)
    text = result.text("result")
    if not result.get("is_error") and not result.text("subtype").startswith("error"):
        reply.text = text
        return
    errors = result.get("errors")
    if not text and isinstance(errors, list):
        text = "; ".join(map(str, errors))
    status_by_error = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429}
    status = result.get("api_error_status") or status_by_error.get(error)
    raise from_status(status, text or result.text("subtype"), "claude")
