"""Claude Code, over its stream-json protocol."""

import json
import math
import os
import uuid

from layered.agents.failures import classify
from layered.agents.messages import LINGER_S, POLL_S, Channel, JsonObject
from layered.agents.permissions import Action
from layered.agents.protocol import Failure, Session, as_told
from layered.agents.turn import Turn
from layered.contracts.wire import Note, Usage
from layered.messages import _

_READING = ("Read", "Grep", "Glob")
_EDITING = ("Write", "Edit", "MultiEdit", "NotebookEdit")
# Tools that are turned off. Nobody is there to answer the first two, the third would move the work
# away from the checks, and the rest would go on with it after the call has ended.
_UNUSABLE = "AskUserQuestion,EnterPlanMode,EnterWorktree,ScheduleWakeup,CronCreate,Monitor,Workflow"
_OWN_SANDBOX = '{"sandbox":{"enabled":true,"autoAllowBashIfSandboxed":true}}'


def argv(turn: Turn) -> list[str]:
    words = [*(turn.settings.command or ["claude"]), "-p", "--verbose"]
    words += ["--output-format", "stream-json", "--input-format", "stream-json"]
    words += ["--permission-prompt-tool", "stdio", "--permission-mode", "default"]
    if turn.call.read_only:
        words += ["--tools", ",".join(_READING), "--strict-mcp-config"]
    else:
        words += ["--disallowedTools", _UNUSABLE]
    if turn.sandbox == "own":
        words += ["--settings", _OWN_SANDBOX]
    if turn.settings.model:
        words += ["--model", turn.settings.model]
    if turn.call.schema:
        words += ["--json-schema", json.dumps(turn.call.schema(is_strict=False))]
    if turn.call.role == "exam":  # A worker could read the hidden tests in its transcript.
        words.append("--no-session-persistence")
    if turn.call.resume:
        words += ["--resume", turn.call.resume.id]
    return words


def _variables(turn: Turn) -> dict[str, str]:
    """Sub-agents and long commands stay in the foreground, so that the call waits for them."""
    limit_ms = str(round(turn.environment.settings.check_timeout * 1000))
    limits = {"BASH_DEFAULT_TIMEOUT_MS": limit_ms, "BASH_MAX_TIMEOUT_MS": limit_ms}
    unset = {name: text for name, text in limits.items() if name not in os.environ}
    return {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", **unset}


def converse(turn: Turn) -> None:
    with turn.start(argv(turn), _variables(turn)) as child:
        listener = _Listener(turn, Channel(child))
        turn.expect_start()
        result = listener.result_of(turn.call.prompt)
        child.finish(LINGER_S)
        _conclude(turn, result, listener)


class _Listener:
    def __init__(self, turn: Turn, channel: Channel) -> None:
        self._turn = turn
        self._channel = channel
        self._has_sub_agents = False
        self._text = ""
        self._sent_notes: dict[str, Note] = {}  # Until the model has them.
        self.endings: list[str] = []  # What the model said each time that it meant to stop.
        self.error = ""
        self.resets_at: float | None = None

    def result_of(self, prompt: str) -> JsonObject:
        """Send the prompt, and read up to the `result` that ends the work on it."""
        self._say(prompt)
        while True:
            self._steer()
            if not (message := self._channel.receive(POLL_S)):
                continue
            self._turn.must_start_by = math.inf
            if message.text("type") != "result":
                self._handle(message)
                continue
            # After a background task was cut short, a resume begins with a result for that.
            is_stale = message.part("origin") and message.count("num_turns") == 0
            answered = message.get("user_message_uuids")
            self._confirm(answered if isinstance(answered, list) else [])
            # A note that came during the last reply gets a turn, and a result, of its own.
            has_more = self._has_sub_agents or (answered and self._sent_notes)
            if message.get("is_error") or not (is_stale or has_more):
                return message
            self.endings.append(message.text("result"))

    def _say(self, text: str) -> str:
        """Send a message, and return its ID."""
        name = str(uuid.uuid4())
        message = {"role": "user", "content": text}
        self._channel.send({"type": "user", "message": message, "uuid": name})
        return name

    def _steer(self) -> None:
        for note in self._turn.call.notes():
            if note not in self._sent_notes.values():
                self._sent_notes[self._say(as_told(note))] = note

    def _confirm(self, ids: list[object]) -> None:
        for name in [name for name in self._sent_notes if name in ids]:
            self._turn.call.on_heard(self._sent_notes.pop(name))

    def _handle(self, message: JsonObject) -> None:
        turn = self._turn
        kind, subtype = message.text("type"), message.text("subtype")
        if subtype == "init":
            turn.began(message.text("session_id"))
        elif subtype == "api_retry":
            status, error = message.get("error_status"), message.text("error")
            turn.retrying(
                classify("claude", error, status, error if status else "connection_failed")
            )
        elif subtype == "background_tasks_changed":  # The user's settings may have allowed them.
            kinds = [task.text("task_type") for task in message.parts("tasks")]
            self._has_sub_agents = "local_agent" in kinds
        elif "command_lifecycle" in (kind, subtype) and message.text("state") == "started":
            self._confirm(list(message.values()))
        elif kind == "rate_limit_event":
            limit = message.part("rate_limit_info")
            self.resets_at = limit.count("resetsAt") if limit.text("status") == "rejected" else None
        elif kind == "assistant":
            self._assistant(message)
        elif kind == "user":
            self._user(message)
        elif kind == "control_request":
            self._channel.send({"type": "control_response", "response": _respond(turn, message)})

    def _assistant(self, message: JsonObject) -> None:
        self._turn.progressed()
        _show(self._turn, message.part("message"))
        if not message.get("parent_tool_use_id"):
            self.error = message.text("error")
            blocks = message.part("message").parts("content")
            self._text = "\n".join(filter(None, (block.text("text") for block in blocks)))

    def _user(self, message: JsonObject) -> None:
        """Tools' results come as the user's messages, and so does what a Stop hook says."""
        blocks = message.part("message").parts("content")
        results = [block for block in blocks if block.text("type") == "tool_result"]
        for result in results:
            self._turn.printed(result.text("content"))
        if not results and not message.get("parent_tool_use_id"):
            self.endings.append(self._text)
            self._turn.reply.text = self._text  # In case a hook never lets it end.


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
        leaves = arguments.get("dangerouslyDisableSandbox")
        return Action("escape" if leaves else "command", arguments.text("command"))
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
    response: dict[str, object] = {"behavior": "deny", "message": why}
    if allowed:
        response = {"behavior": "allow", "updatedInput": request.part("input")}
    return {"subtype": "success", "request_id": request_id, "response": response}


def _total_usage(result: JsonObject) -> Usage:
    """Over the whole conversation, with its sub-agents."""
    by_model = result.part("modelUsage")
    total = Usage() + Usage(cost_usd=result.amount("total_cost_usd"))  # A sum is rounded.
    for usage in map(by_model.part, by_model):
        kinds = "inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens"
        total += Usage(sum(usage.count(kind) or 0 for kind in kinds), usage.count("outputTokens"))
    return total


def _conclude(turn: Turn, result: JsonObject, listener: _Listener) -> None:
    if result.text("startup_failure_reason") == "resume_target_not_found":
        raise Failure("session", _("the conversation was not found"))
    reply = turn.reply
    total = _total_usage(result)
    reply.usage = total.since(turn.call.resume.total if turn.call.resume else Usage())
    if session_id := result.text("session_id") or (reply.session and reply.session.id):
        reply.session = Session(session_id, total)
    text = result.text("result")
    if answer := result.get("structured_output"):
        text = json.dumps(answer, ensure_ascii=False)
    if not result.get("is_error") and not result.text("subtype").startswith("error"):
        # A Stop hook may have sent the model on after its report.
        reply.text = next(filter(turn.call.is_answer, [text, *reversed(listener.endings)]), text)
        return
    errors = result.get("errors")
    if not text and isinstance(errors, list):
        text = "; ".join(map(str, errors))
    codes = [result.text(key) for key in ("api_error", "api_error_type", "terminal_reason")]
    if result.text("stop_reason") == "refusal":
        codes.append("refusal")
    status = result.get("api_error_status")
    failure = classify("claude", text or result.text("subtype"), status, listener.error, *codes)
    failure.until = listener.resets_at
    raise failure
