import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from layered.app.notify.outbox import Notice, Outbox
from layered.app.notify.senders import read_zhi_answer
from layered.contracts.wire import Request
from tests.support.project import DONE, wait_for

SERVER = str(Path(__file__).parents[1] / "support/zhi_server.py")


def degrading(project, shape, **notifier):
    project.agent("echo 没问题", "a"), project.agent("exit 1", "b")
    zhi = {"kind": "zhi", "command": [sys.executable, SERVER, shape], **notifier}
    project.configure(
        language="zh", notify={"zhi": zhi}, progress={"debug": True, "progress_interval": 100}
    )
    return project.add("Look", "--type", "verify", "--agents", "a,b")


def calls(project):
    return [json.loads(line) for line in project.note("zhi").splitlines()]


@contextmanager
def service(answer=b""):
    """A server that answers every post with 200 and `answer`. Yields its address and the posts."""
    posts = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            posts.append((self.headers["X-Key"], body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", posts
        finally:
            server.shutdown()


@pytest.mark.parametrize("shape", ["older", "newer"])
def test_an_answer_in_zhi_resolves_the_request(project, shape):
    task = degrading(project, shape, progress=False)
    (project.notes / "click").write_text("选择的选项: 使用降级结果\n\n可以")

    project("run")

    first = calls(project)[0]
    assert "是否继续使用降级结果？" in first["text"]
    assert (first["folder"], first["markdown"]) == (str(project.root), True)
    assert first["options"] == ["使用降级结果", "重试", "取消执行"]
    assert [(line["option"], line["text"]) for line in project.journal("answered")] == [
        ("use", "可以")
    ]
    assert "使用降级结果" in project("log", task, "--kind", "debug").stdout


def test_a_closed_window_leaves_the_request_open(project):
    degrading(project, "older", progress=False)
    (project.notes / "click").write_text("用户取消了操作")

    project("run", code=3)

    assert project.request()["kind"] == "degraded"


def test_while_a_window_is_open_nothing_else_is_sent_and_then_the_decision_goes_first(project):
    degrading(project, "newer")
    project.agent("until test -s $NOTES/zhi; do sleep 0.05; done; sleep 0.5; echo 没问题", "a")
    run = project.start("run")
    project.request()
    project.wait_for_text("session-state.md", "R-1")
    assert len(calls(project)) == 1

    (project.notes / "new").write_text("选择的选项: 使用降级结果")
    (project.notes / "new").rename(project.notes / "click")

    project.finish(run)
    assert calls(project)[1]["options"]


def test_only_the_newest_progress_of_a_task_waits():
    outbox, request = Outbox(), Request(id="R-1", kind="ask", message="", options=[])
    for task, text in ("a", "1"), ("b", "2"), ("a", "done"), ("b", "3"):
        outbox.put(Notice(task, "done" if text == "done" else "running", "", text))
    outbox.put(Notice("c", "request", "", "decide", request))

    assert [outbox.take().message for _ in range(3)] == ["decide", "done", "3"]


def test_a_webhook_and_a_command_hear_how_a_task_ended(project):
    with service() as (address, posts):
        hook = {"url": f"http://{address}/", "headers": {"X-Key": "$HOOK"}, "progress": False}
        desk = {
            "command": ["sh", "-c", 'echo "$1" >> $NOTES/desk', "sh", "{message}"],
            "progress": False,
        }
        project.configure(notify={"webhook": hook, "command": desk})
        task = project.add("Mind $(touch pwned)", "--type", "verify", "--check", "true")
        project.start("run", "--watch", HOOK="sesame")
        wait_for(lambda: posts and project.note("desk"))

    assert [(key, body["task"], body["kind"]) for key, body in posts] == [("sesame", task, "done")]
    assert project.note("desk").startswith(f"✅ (checked) {task} Mind $(touch pwned)\n")


def test_slow_dead_and_absent_notifiers_stop_nothing(project):
    project.agent(DONE)
    programs = {"slow": ["sleep", "600"], "dead": ["false"], "absent": ["no-such-program"]}
    project.configure(
        notify={name: {"kind": "zhi", "command": argv} for name, argv in programs.items()}
    )
    project.add()

    run = project("run")

    assert "1 done" in run.stdout
    assert run.stderr.count("the notifier absent failed") == 1


def test_apprise_is_tried_by_doctor_and_hears_the_runs_summary(project):
    with service() as (address, posts):
        project.env["TOPIC"] = "night"
        project.configure(notify={"apprise": {"url": f"ntfy://{address}/$TOPIC?mode=private"}})
        assert "delivered" in project("doctor", "--notify").stdout
        failing = project.add("Fails", "--type", "verify", "--check", "false")
        project("run", code=1)

    assert [body["topic"] for _, body in posts] == ["night"] * 3
    assert posts[-1][1]["title"] == "layered: the run has ended"
    assert f"❌ {failing} Fails" in posts[-1][1]["message"]


def test_a_webhook_that_refuses_with_200_is_no_success(project):
    with service(b'{"code": 19002, "msg": "params error"}') as (address, _):
        project.configure(notify={"webhook": {"url": f"http://{address}/"}})
        assert "error code 19002" in project("doctor", "--notify", code=1).stdout


def test_zhis_own_choice_gives_the_persons_words():
    text = "用户选择了自定义要求，不采用以上选项。\n用户最终要求: 先备份\n再删除"
    assert read_zhi_answer(text) == ("先备份\n再删除", "")
