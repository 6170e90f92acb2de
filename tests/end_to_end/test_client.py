"""The client, `submit`, and the agent kind `remote`."""

import select
import socket
import socketserver
import threading
from contextlib import closing, contextmanager

import httpx2
import pytest

from layered import Client
from layered.client.frames import read_events
from tests.end_to_end.test_api import ASKS
from tests.support.model_server import Say, Shell
from tests.support.project import Project, wait_for
from tests.support.real_clis import agent_settings
from tests.support.server import TOKEN

STREAM = (
    ': hello\n\nevent: message\ndata: {"type":"progress","data":{"message":"进度"}}\n\n'
    'data:\n\ndata: {not json\n\ndata: 7\n\nid: 9\ndata: {"type":"thought",\ndata: "data":{}}\n\n'
    'event: finish\ndata:{"success":true}\n\ndata: {"type":"progress","data":{"cut":'
)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 1000])
def test_frames_are_read_however_they_are_cut(end, size):
    data = STREAM.replace("\n", end).encode()
    response = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream"},
        content=(data[at : at + size] for at in range(0, len(data), size)),
        request=httpx2.Request("GET", "http://localhost"),
    )
    events = read_events(httpx2.EventSource(response))
    assert [(e.type, e.data, e.id) for e in events] == [
        ("progress", {"message": "进度"}, None),
        ("thought", {}, "9"),
        ("finish", {"success": True}, None),
    ]


@contextmanager
def cutting_proxy(port, after):
    """Ends the first few event streams, each after so many bytes. With 0, all of them."""
    cuts = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            left = None
            with socket.create_connection(("127.0.0.1", port)) as upstream:
                while data := (
                    source := select.select([self.request, upstream], [], [])[0][0]
                ).recv(65536):
                    if source is self.request:
                        left = (
                            after if b"/events " in data and (not after or len(cuts) < 2) else None
                        )
                        upstream.sendall(data)
                        continue
                    self.request.sendall(data[:left])
                    if left is not None and (left := left - len(data)) <= 0:
                        return cuts.append(1)
            return None

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_address[1]}", cuts
        proxy.shutdown()


@pytest.mark.parametrize("after", [750, 0], ids=["reconnects", "polls"])
def test_the_client_gets_through_a_real_prompt_with_the_stream_cut(project, server, model, after):
    project.configure(agents={"claude": agent_settings("claude", project.home, model.url)})
    model.script = [Shell("touch made"), Say("Made.\n\nStatus: done")]
    asked, seen = [], []

    with (
        cutting_proxy(server.start().port, after) as (url, cuts),
        Client(url, TOKEN, poll_s=0.2) as client,
    ):
        finish = client.run(
            "Make it", confirm=lambda one: asked.append(one.message) or True, on_event=seen.append
        )

    assert (finish.success, finish.output, asked) == (
        True,
        "Made.",
        ["claude wants to run: touch made"],
    )
    assert len(cuts) >= 2
    assert (project.root / "made").exists()
    if after:
        assert [int(event.id) for event in seen] == list(range(1, len(seen) + 1))


def test_auto_approve_approves_a_permission(project, server, model):
    project.configure(agents={"claude": agent_settings("claude", project.home, model.url)})
    model.script = [Shell("touch made"), Say("你好\n\nStatus: done")]
    server.start()
    submitted = project("submit", server.url, "Greet", "--auto-approve", LAYERED_TOKEN=TOKEN)
    assert submitted.stdout == "你好\n"
    assert (project.root / "made").exists()
    assert "token" in project("submit", server.url, "Greet", code=2).stderr


def test_auto_approve_leaves_an_agents_question_to_a_person(project, server):
    project.agent("echo I cannot do this.")
    server.start()
    submit = project.start("submit", server.url, "Do it", "--auto-approve", LAYERED_TOKEN=TOKEN)
    wait_for(lambda: "Waiting for: layered answer R-2" in project.note("background"))
    assert project.journal("answered") == []
    project("answer", "R-2", "reject")
    project.finish(submit, 1)


@pytest.mark.parametrize("setting", [{"auto_approve": True}, {"permissions": "allow"}])
def test_a_remote_agents_question_is_never_approved_by_a_setting(
    project, server, tmp_path, setting
):
    project.agent("echo I cannot do this.")
    remote = {"kind": "remote", "base_url": server.start().url, **setting}
    with closing(Project(tmp_path / "here")) as here:
        here("init")
        here.configure(agents={"far": remote})
        here.add("Do it")
        here.start("run", LAYERED_REMOTE_TOKEN=TOKEN)
        assert "I cannot do this." in here.request()["message"]
        assert project.journal("answered") == []


def test_a_remote_agents_confirmation_reaches_the_local_guardian(project, server, tmp_path):
    project.agent(ASKS)
    remote = {
        "kind": "remote",
        "base_url": server.start().url,
        "env": {"LAYERED_REMOTE_TOKEN": TOKEN},
    }
    with closing(Project(tmp_path / "here")) as here:
        here("init")
        here.configure(agents={"far": remote})
        task = here.add("Greet", "--check", "true")
        run = here.start("run")

        assert "May I?" in here.request()["message"]
        here("answer", "R-1", "deny")

        here.finish(run)
        assert (here.result(task)["summary"], project.note("answer")) == (
            "你好",
            "deny The guardian denied this. You may read and edit the project's files, and run `true`.\n",
        )
