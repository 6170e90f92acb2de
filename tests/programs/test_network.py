"""Both back ends of the sandbox keep one contract, and srt closes the network."""

import json
import socket
import threading
import tomllib
from contextlib import closing, suppress

import pytest

from tests.support.model_server import Say, Shell
from tests.support.real_clis import KINDS, add_programs, add_srt, install
from tests.support.repository import problems

TRIES = """\
echo x > own && echo tree
echo x > "$TMPDIR/a" && echo temporary
touch ~/made; test -f ~/made && echo home
grep -qs planted ~/.ssh/id_planted && echo key
echo x >> .git && echo git
echo x >> "$LAYERED_WORKSPACE/journal.jsonl" && echo journal
ls "$LAYERED_STATE_HOME"/*/trusted && echo control
test -n "$AWS_SECRET_ACCESS_KEY$GITHUB_ENTERPRISE_TOKEN" && echo token
exit 0
"""


@pytest.mark.parametrize("sandbox", [{}, {"network": []}], ids=["bubblewrap", "srt"])
def test_each_back_end_holds_agents_checks_set_up_and_hooks(project, sandbox):
    add_srt(project)
    project.write("tries.sh", TRIES)
    project.write(".gitignore", "own\nset-up.txt\n")
    project.commit()
    project.write(project.home / ".ssh/id_planted", "planted\n")
    project.env |= {"AWS_SECRET_ACCESS_KEY": "planted-1", "GITHUB_ENTERPRISE_TOKEN": "planted-2"}
    holds = 'test "$(sh tries.sh 2>/dev/null | tr "\\n" " ")" = "tree temporary "'
    hook = "#!/bin/sh\ntouch ~/hooked; echo ran > hooked.txt; git add hooked.txt\n"
    project.write(".git/hooks/pre-commit", hook).chmod(0o755)
    script = f"read -r first && {holds} && echo x > made && echo Status: done"
    agent = {"kind": "command", "command": ["sh", "-c", script], "permissions": "sandbox"}
    project.configure(agents={"a": agent}, sandbox=sandbox, worktree={"setup": [holds]})
    project.configure(checks={"proof": "off"})
    project.add("Work", "--check", holds)
    project("run", "--branch", "night")
    assert project.git("diff", "--name-only", "main", "night").split() == ["hooked.txt", "made"]
    assert not list(project.home.glob("[mh]*ed")) + list(project.home.glob("made"))


class Service(socket.socket):
    """A server on loopback that is no web server. It greets whoever connects."""

    def __init__(self):
        super().__init__()
        self.bind(("127.0.0.1", 0))
        self.listen()
        self.port, self.visits = self.getsockname()[1], 0
        threading.Thread(target=self.greet, daemon=True).start()

    def greet(self):
        with suppress(OSError):
            while True:
                with self.accept()[0] as visitor:
                    self.visits += 1
                    visitor.sendall(b"hello\n")


def test_only_what_is_listed_is_reached_and_a_refusal_names_its_line(project):
    add_srt(project)
    add_programs(project, "curl")
    with closing(Service()) as listed, closing(Service()) as other:
        allowed = f"127.0.0.1:{listed.port}"
        project.configure(sandbox={"network": [allowed]})
        reads = f"grep -m1 hello < /dev/tcp/127.0.0.1/{listed.port}"
        tries = f"curl -sS http://127.0.0.1:{other.port}; curl -sS https://unlisted.test; true"
        task = project.add("Look", "--type", "verify", "--check", reads, "--check", tries)
        log = project("run").stderr
    assert (listed.visits, other.visits) == (1, 0)
    for host in "unlisted.test", f"127.0.0.1:{other.port}":
        line = f"network = {json.dumps([allowed, host])}"
        assert line in problems(project, task)
        assert line in log


def test_a_refused_host_costs_no_attempt_and_one_answer_allows_it(project):
    add_srt(project)
    add_programs(project, "curl")
    with closing(Service()) as service:
        project.agent(permissions="sandbox")
        project.configure(sandbox={"network": []}, checks={"proof": "off"})
        reads = f"curl -sS --http0.9 http://127.0.0.1:{service.port} | grep hello"
        project.settings["agents"]["mine"]["command"] = [
            "sh",
            "-c",
            "echo x > a; echo Status: done",
        ]
        project.configure()
        project.add("Work", "--check", reads, "--attempts", 1)
        project("run", "--unattended", code=3)
        project("answer", project.request()["id"], "allow")
        project("run", "--unattended")
    assert len(project.journal("called")) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_real_cli_reaches_its_model_and_nothing_else(bare, model, kind):
    project = bare
    add_srt(project)
    add_programs(project, "curl")
    install(project, model.url, kind)
    project("init")
    settings = project.read("layered.toml")
    project.write("workspace/layered.toml", settings.replace('review = "exam"', ""))
    with closing(Service()) as other:
        tries = f"curl -sS http://127.0.0.1:{other.port}; echo x > made"
        model.script = [Shell(tries), Say("Status: done")]
        project.add("Work", "--check", "test -f made")
        assert (
            "The network is closed, except: model, packages"
            in project("run", "--unattended").stderr
        )
    assert other.visits == 0
    assert project.git("status", "--porcelain").split() == ["??", "made", "??", "workspace/"]


def test_with_a_list_and_no_srt_nothing_starts(project):
    project.agent(permissions="sandbox")
    project.configure(sandbox={"network": ["model"]})
    project.add()
    assert "npm install -g @anthropic-ai/sandbox-runtime" in project("run", code=None).stderr
    assert project.prompts() == []


@pytest.mark.parametrize("has_srt", [True, False])
def test_on_a_mac_init_leaves_no_agent_asking(bare, tmp_path, has_srt):
    if has_srt:
        add_srt(bare)
    (bare.bin / "claude").symlink_to(bare.bin / "false")
    bare.write(
        tmp_path / "mac/sitecustomize.py", "import platform\nplatform.system = lambda: 'Darwin'\n"
    )
    bare("init", PYTHONPATH=str(tmp_path / "mac"))
    settings = tomllib.loads(bare.read("layered.toml"))
    assert settings["agents"]["claude"]["permissions"] == "sandbox"
    assert ("sandbox" in settings) == has_srt
