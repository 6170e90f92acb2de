"""A real Temporal server on loopback, a bare git remote, and workers with homes of their own."""

import asyncio
import shutil
import socket
import subprocess
import threading
from pathlib import Path

from tests.support.project import DONE, Project, wait_for
from tests.support.real_clis import require

INSTALLED = Path(__file__).parents[2] / ".tools/temporal/bin/temporal"
_MOST_TESTS = 16


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Temporal:
    """A server that the tests of one file share. Each of them takes a namespace of its own."""

    def __init__(self, folder):
        found = INSTALLED if INSTALLED.exists() else shutil.which("temporal")
        self.program = require(found, "temporal is not installed: run `make temporal`")
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.namespaces = [f"team-{number}" for number in range(_MOST_TESTS)]
        self.start()

    def start(self):
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        options += [f"--namespace={name}" for name in self.namespaces]
        with (self.folder / "server.log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.program, "server", "start-dev", *options, "--db-filename", "temporal.db"],
                cwd=self.folder,
                env={"HOME": str(self.folder)},
                stdout=log,
                stderr=log,
            )
        wait_for(lambda: self("workflow", "count").returncode == 0, 60, every_s=0.4)

    def revive(self):
        """Start a server again that has ended by itself. One that a signal ended fails the test."""
        if (code := self.process.poll()) is not None:
            said = (self.folder / "server.log").read_text(errors="replace")[-2000:]
            assert code >= 0, f"signal {-code} ended the server: {said}"
            print(f"The server had exited with {code}: {said}")
            self.start()

    def close(self):
        self.process.kill()
        self.process.wait()

    def __call__(self, *arguments):
        command, env = [self.program, *arguments, "--address", self.address], {"HOME": self.folder}
        return subprocess.run(command, env=env, capture_output=True, text=True)


class Cluster:
    """The workers share the strategist's folder of notes, which only the test's agents use."""

    def __init__(self, project, temporal, **settings):
        self.project, self.base, self.workers = project, project.root.parent, {}
        self.temporal, self.port, self.address = temporal, temporal.port, temporal.address
        self.namespace = temporal.namespaces.pop()
        self.remote = self.base / "remote.git"
        project.git("clone", "-q", "--bare", ".", self.remote)
        project.git("remote", "add", "origin", self.remote)
        project.configure(cluster={"namespace": self.namespace, **settings})

    def clone(self, name, script=DONE, agents=("mine",)):
        machine = self.workers[name] = Project(
            self.base / name, git=False, may_fork=self.project.may_fork
        )
        machine.git("clone", "-q", self.remote, ".")
        machine.ws.mkdir(exist_ok=True)
        machine.env |= {"NOTES": str(self.project.notes), "MACHINE": name}
        machine.configure(cluster=self.project.settings["cluster"])
        for agent in agents:
            machine.agent(script, agent)
        return machine

    def start(self, machine, *options, address=None):
        name = machine.env["MACHINE"]
        arguments = "--trust", "--cluster", address or self.address, "--name", name
        return machine.start("worker", *arguments, *options)

    def worker(self, name, script=DONE, *options, **given):
        return self.start(self.clone(name, script, **given), *options)

    def run(self, *options):
        return self.project.start("run", "--cluster", self.address, *options)

    def refs(self):
        listed = self.project.git("ls-remote", "--refs", "origin").split()
        return dict(zip(listed[1::2], listed[::2], strict=True))

    def close(self):
        for machine in self.project, *self.workers.values():
            for process in machine.started:
                process.terminate()
        for machine in self.project, *self.workers.values():
            machine.close()


class Cable:
    """A TCP relay that can be cut, and can end TLS. It keeps what its clients sent."""

    def __init__(self, port, context=None):
        self.target, self.is_cut, self.sent = port, False, []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.closing = threading.Event()
        self.thread = threading.Thread(target=asyncio.run, args=[self.serve(context)])
        self.thread.start()

    async def serve(self, context):
        server = await asyncio.start_server(self.join, sock=self.listener, ssl=context)
        await asyncio.to_thread(self.closing.wait)
        server.close()

    async def join(self, reader, writer):
        self.sent.append(sent := bytearray())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target)
        try:
            await asyncio.gather(self.copy(reader, far_writer, sent), self.copy(far_reader, writer))
        except (OSError, asyncio.CancelledError):
            pass
        finally:
            for end in writer, far_writer:
                end.transport.abort()

    async def copy(self, reader, writer, kept=None):
        while data := await reader.read(1 << 16):
            while self.is_cut:
                await asyncio.sleep(0.05)
            if kept is not None:
                kept += data
            writer.write(data)

        writer.close()

    def close(self):
        self.closing.set()
        self.thread.join()
