"""A scratch repository with its own HOME, PATH and environment, driven as a user would."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support import forked

TOOLS = (
    "awk basename bash cat chmod cp cut date dirname echo env false git grep head ln ls mkdir "
    "mv node printf rm sed setsid sh sleep sort tail tee touch tr true uname wc yes"
)
LAYERED = Path(sys.executable).with_name("layered")
DONE = 'echo "work $LAYERED_TASK_ID" >> work.txt; echo "Status: done"'


def make_bin(folder):
    """Only these programs, so that no agent of this machine can be found."""
    folder.mkdir(parents=True)
    for name in TOOLS.split():
        if found := shutil.which(name):
            (folder / name).symlink_to(found)
    (folder / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / "python").chmod(0o755)
    (folder / "python3").symlink_to("python")
    return folder


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def wait_for(condition, timeout_s=30, every_s=0.03):
    deadline = time.monotonic() + timeout_s
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(every_s)
    return found


def is_alive(pid):
    with suppress(psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Project:
    def __init__(self, base, *, git=True, may_fork=False):
        self.may_fork = may_fork
        self.root, self.home, self.notes = base / "project", base / "home", base / "notes"
        for folder in self.root, self.home, self.notes:
            folder.mkdir(parents=True)
        self.ws = self.root / "workspace"
        self.bin = make_bin(base / "bin")
        for name in "layered", "mad":
            (self.bin / name).symlink_to(LAYERED.with_name(name))
        # NOTES is outside the project: a scripted agent tells the test what it saw there.
        self.env = {"PATH": str(self.bin), "HOME": str(self.home), "NOTES": str(self.notes)}
        self.env["LANG"] = "C.UTF-8"
        self.settings = {"language": "en", "rest": "100ms", "start_timeout": "60s", "agents": {}}
        self.started = []
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        if git:
            self.git("init", "-q", "-b", "main")
            self.write("README.md", "hello\n")
            self.commit()

    def git(self, *arguments):
        return subprocess.check_output(["git", *arguments], cwd=self.root, env=self.env, text=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "work")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def read(self, name):
        """A file of the workspace, which must exist."""
        return (self.ws / name).read_text()

    def wait_for_text(self, name, text=""):
        """Wait until a file of the workspace exists and holds `text`, and return all of it."""

        def found():
            with suppress(FileNotFoundError):
                return text in (whole := self.read(name)) and whole
            return None

        return wait_for(found)

    def lose_journal(self):
        """Delete the journal and its backup, so that only the tasks' records are left."""
        (self.ws / "journal.jsonl").unlink()
        (backup,) = self.home.glob(".local/state/layered/*/backup")
        shutil.rmtree(backup)

    def note(self, name):
        """What the scripted agents have noted under this name so far."""
        with suppress(FileNotFoundError):
            return (self.notes / name).read_text()
        return ""

    def configure(self, **settings):
        self.settings |= settings
        lines = [f"{key} = {toml(value)}\n" for key, value in self.settings.items()]
        (self.ws / "layered.toml").write_text("".join(lines))

    def agent(self, script=DONE, name="mine", **settings):
        """A scripted agent. Each prompt is added to the note `prompts`, and is in $PROMPT."""
        path = self.notes / f"{name}.sh"
        keep = 'PROMPT=$(cat); printf "%s\\n=====\\n" "$PROMPT" >> "$NOTES/prompts"\n'
        path.write_text(keep + textwrap.dedent(script))
        self.settings["agents"][name] = {
            "kind": "command",
            "command": ["sh", str(path)],
            **settings,
        }
        self.configure()

    def prompts(self):
        return self.note("prompts").split("\n=====\n")[:-1]

    def __call__(self, *arguments, code=0, input=None, cwd=None, program="layered", **env):
        argv, env = [program, *map(str, arguments)], self.env | env
        options = {"cwd": cwd or self.root, "env": env, "input": input, "timeout": 450}
        if self._can_fork(program, env):
            done = forked.run(argv, **options)
        else:
            stdin = subprocess.DEVNULL if input is None else None
            done = subprocess.run(argv, stdin=stdin, capture_output=True, text=True, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, f"{done.stdout}\n{done.stderr}"
        return done

    def _can_fork(self, program, env):
        """Not where the interpreter's own start is under test."""
        if not self.may_fork or program not in forked.ENTRIES:
            return False
        is_ours = shutil.which(program, path=env["PATH"]) == str(self.bin / program)
        is_ours = is_ours and (self.bin / program).resolve() == LAYERED.with_name(program).resolve()
        is_plain = not any(name.startswith(("PYTHON", "LC_")) for name in env)
        return is_ours and is_plain and env.get("LANG") == "C.UTF-8"

    def mad(self, *arguments, **options):
        return self(*arguments, program="mad", **options)

    def start(self, *arguments, program="layered", **env):
        argv, env, log = [program, *map(str, arguments)], self.env | env, self.notes / "background"
        if self._can_fork(program, env):
            process = forked.start(argv, cwd=self.root, env=env, streams=[os.devnull, log, log])
        else:
            with log.open("a") as output:
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                process = subprocess.Popen(
                    argv, cwd=self.root, env=env, start_new_session=True, **streams
                )
        self.started.append(process)
        return process

    def finish(self, process, code=0):
        assert process.wait(120) == code, self.note("background")

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, **options).stdout)

    def add(self, title="Do the work", *options):
        return self("add", title, *options).stdout.strip()

    def journal(self, kind=None):
        lines = map(json.loads, self.read("journal.jsonl").split("\n")[:-1])
        return [line for line in lines if kind in (None, line["type"])]

    def events(self, task_id, kind):
        lines = map(json.loads, self.read(f"tasks/{task_id}/events.jsonl").split("\n")[:-1])
        return [line for line in lines if line["type"] == kind]

    def states(self):
        return {row["id"]: row["state"] for row in self.json("list", "--json")}

    def result(self, task_id):
        return self.json("parse", self.ws / "tasks" / task_id / "result.md")

    def state_file(self):
        return self.json("parse", self.ws / "session-state.md")

    def request(self):
        return wait_for(lambda: self.json("inbox", "--json"), 90)[0]

    def wait_for_executors(self, count=1):
        self.wait_for_text("journal.jsonl")
        wait_for(lambda: len(self.journal("joined")) >= count)

    def wait_until_settled(self, count=1):
        self.wait_for_text("journal.jsonl")
        wait_for(lambda: len(self.journal("settled")) >= count, 60)

    def close(self):
        for process in self.started:
            process.terminate()
        for process in self.started:
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()
        assert "Traceback" not in self.note("background"), self.note("background")
