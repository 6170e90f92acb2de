"""Runs `layered` or `mad` in a process that is forked from one which has loaded them already.

Importing, and compiling templates, is most of a short command's time, and the tests run thousands.
Commands in a terminal, in the benchmarks and from an installed wheel start as a user's do.
"""

import gc
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

ENTRIES = {"layered": ("layered.cli.main", "main"), "mad": ("layered.cli.discuss", "discuss")}
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.preload", __name__])


class Forked:
    """What the tests and the pool of executors use of `subprocess.Popen`."""

    def __init__(self, pid, wait_for_code, stdin=None):
        self.pid, self.stdin, self.returncode = pid, stdin, None
        self._ended = threading.Event()
        threading.Thread(target=self._watch, args=[wait_for_code], daemon=True).start()

    def _watch(self, wait_for_code):
        self.returncode = wait_for_code()
        self._ended.set()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired("layered", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _call(argv):
    sys.argv = argv
    module, name = ENTRIES[argv[0]]
    getattr(import_module(module), name)(prog_name=argv[0])


def _be_an_executor(orders, stdin):
    """Wait for the pool's command. If the run ends first, so does this."""
    code = 0
    try:
        os.setsid()
        os.dup2(stdin, 0)
        os.dup2(orders, 3)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        os.closerange(4, 256)
        with open(3) as pipe:
            command = pipe.read()
        if command:
            _call(json.loads(command))
    except SystemExit as end:
        code = end.code or 0
    except BaseException:
        code = 1
        traceback.print_exc()
    finally:
        os._exit(code)


def _keep_executors_ready(count):
    """Fork the first executors now, while no thread runs. Any more start as a user's do."""
    from layered.app.run import executor_pool

    ready = []
    for _ in range(count):
        (their_orders, orders), (their_stdin, stdin) = os.pipe(), os.pipe()
        if not (pid := os.fork()):
            _be_an_executor(their_orders, their_stdin)
        os.close(their_orders), os.close(their_stdin)
        ready.append((pid, orders, stdin))

    def popen(command, **options):
        if not ready:
            return subprocess.Popen(command, **options)
        pid, orders, stdin = ready.pop()
        with suppress(BrokenPipeError), open(orders, "w") as pipe:
            json.dump(command[command.index("layered") :], pipe)
        pipe = open(stdin, "wb", buffering=0)  # noqa: SIM115 - the pool closes it
        return Forked(pid, lambda: os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), pipe)

    executor_pool.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": popen})


def _be(argv, cwd, env, streams):
    os.setsid()
    gc.freeze()
    for number, path in enumerate(streams):
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND if number else os.O_RDONLY
        os.dup2(os.open(path, flags), number)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    if {"run", "serve"} & set(argv[1:4]):
        _keep_executors_ready(2 if {"-j", "--jobs"} & set(argv) else 1)
    _call(argv)


def start(argv, *, cwd, env, streams):
    """`streams` are the paths of its stdin, stdout and stderr."""
    process = _context.Process(target=_be, args=(argv, str(cwd), env, list(map(str, streams))))
    process.start()
    # Otherwise each later start would poll it, and take its exit code from our thread.
    multiprocessing.process._children.discard(process)

    def wait_for_code():
        process.join()
        code = process.exitcode
        process.close()
        return code

    return Forked(process.pid, wait_for_code)


def run(argv, *, cwd, env, input, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        if input is None:
            streams[0].symlink_to(os.devnull)
        else:
            streams[0].write_text(input)
        process = start(argv, cwd=cwd, env=env, streams=streams)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout)
        code = process.poll()
        process.kill()
        printed = [path.read_text() for path in streams[1:]]
    assert code is not None, f"it did not end: {printed}"
    return subprocess.CompletedProcess(argv, code, *printed)
