"""A scripted model on loopback that speaks to the real Claude Code, Codex and Gemini CLIs.

A script is a list of steps, one for each request, or a function from the request's text to a step.
"""

import json
import re
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKENS_IN, TOKENS_OUT = 100, 10
_KEY_HEADERS = "Authorization", "X-Api-Key", "X-Goog-Api-Key"
_EXAMINED = re.compile(r"(?s:You are the examiner.*?)```markdown\n(.+)")


@dataclass
class Say:
    text: str
    delay_s: float = 0


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Shell:
    command: str


@dataclass
class Tool:
    name: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Function:
    """A tool of Codex's that is called directly, and not from a script."""

    name: str
    arguments: dict
    namespace: str | None = None


@dataclass
class Fail:
    status: int
    error: dict = field(default_factory=dict)
    headers: dict = field(default_factory=dict)


@dataclass
class FailInStream:
    """Codex's server names some failures in an event, after it has answered 200."""

    code: str


@dataclass
class Silence:
    pass


@dataclass
class Cut:
    """The stream ends in the middle of the reply."""

    text: str


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def claude_events(step, number):
    if isinstance(step, Write):
        step = Tool("Write", {"file_path": step.path, "content": step.content})
    elif isinstance(step, Shell):
        step = Tool("Bash", {"command": step.command})
    if isinstance(step, Tool):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
    message |= {
        "model": "claude-sonnet-4-5",
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": 0},
    }
    stop = {"stop_reason": "tool_use" if isinstance(step, Tool) else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": TOKENS_OUT}},
        {"type": "message_stop"},
    ]


def codex_events(step, number):
    if isinstance(step, FailInStream):
        error = {"code": step.code, "message": "scripted"}
        return [{"type": "response.failed", "response": {"id": f"resp_{number}", "error": error}}]
    if isinstance(step, Function):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": step.name}
        item |= {"arguments": json.dumps(step.arguments), "namespace": step.namespace}
        return [
            {"type": "response.output_item.done", "item": item},
            codex_events(Say(""), number)[1],
        ]
    if isinstance(step, Write):
        added = "".join(f"+{line}\n" for line in step.content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {step.path}\n{added}*** End Patch"
        step = Tool("apply_patch", patch)
    elif isinstance(step, Shell):
        step = Tool("exec_command", {"cmd": step.command})
    if isinstance(step, Tool):
        code = f"text(await tools.{step.name}({json.dumps(step.arguments)}))"
        item = {
            "type": "custom_tool_call",
            "call_id": f"call_{number}",
            "name": "exec",
            "input": code,
        }
    else:
        content = [{"type": "output_text", "text": step.text}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{number}", "content": content}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    usage["total_tokens"] = TOKENS_IN + TOKENS_OUT
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]


def gemini_events(step, number):
    if isinstance(step, Write):
        step = Tool("write_file", {"file_path": step.path, "content": step.content})
    elif isinstance(step, Shell):
        step = Tool("run_shell_command", {"command": step.command})
    if isinstance(step, Tool):
        part = {"functionCall": {"name": step.name, "args": step.arguments}}
    else:
        part = {"text": step.text}
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    usage["totalTokenCount"] = TOKENS_IN + TOKENS_OUT
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}}]},
        {"candidates": [{"content": {"role": "model", "parts": []}, "finishReason": "STOP"}]}
        | {"usageMetadata": usage},
    ]


def chat_events(step, number):
    if isinstance(step, Write):
        step = Tool("write", {"filePath": step.path, "content": step.content})
    elif isinstance(step, Shell):
        step = Tool("bash", {"command": step.command, "description": "a command"})
    if isinstance(step, Tool):
        function = {"name": step.name, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        return [{"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}]
    words = [
        {"choices": [{"delta": {"content": step.text[at : at + 7]}}]}
        for at in range(0, len(step.text), 7)
    ]
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT}
    return [*words, {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}]


ROUTES = {
    "/chat/completions": ("messages", chat_events),
    "/v1/messages": ("messages", claude_events),
    "/v1/responses": ("input", codex_events),
    ":streamGenerateContent": ("contents", gemini_events),
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        route = next((route for end, route in ROUTES.items() if path.endswith(end)), None)
        if path == "/oauth/token":
            return self.fail(401, {"code": "refresh_token_reused"})
        if route is None:
            return self.fail(404)
        key, events = route
        self.server.keys.update(filter(None, map(self.headers.get, _KEY_HEADERS)))
        number, step = self.server.next_step("\n".join(strings(json.loads(body)[key])))
        if isinstance(step, Fail):
            return self.fail(step.status, step.error, step.headers)
        if isinstance(step, Silence):
            return self.server.closing.wait(120)
        time.sleep(getattr(step, "delay_s", 0))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(step, number)[: -1 if isinstance(step, Cut) else None]:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def fail(self, status, more=(), headers=()):
        kinds = {401: "authentication_error", 429: "rate_limit_error"}
        error = {"type": kinds.get(status, "api_error"), "code": status, "message": "scripted"}
        body = json.dumps({"type": "error", "error": error | dict(more)}).encode()
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class ModelServer(ThreadingHTTPServer):
    """`requests` holds the text of each conversation that it was sent, and `keys` who paid."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.requests = []
        self.keys = set()
        self.passes_exams = True  # An examiner's request then takes no step of the script.
        self.closing = threading.Event()
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def next_step(self, text):
        """The last step of a list repeats."""
        if self.passes_exams and (asked := _EXAMINED.search(text)):
            return 0, Say(json.dumps({"requirements": [{"quote": asked[1], "met": True}]}))
        with self.lock:
            self.requests.append(text)
            number = len(self.requests)
            if not callable(self.script):
                return number, self.script.pop(0) if len(self.script) > 1 else self.script[0]
        return number, self.script(text)

    def handle_error(self, request, address):
        """A CLI that was stopped hangs up."""

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
