"""Runs `layered` or `mad` in a process that is forked from one which has imported them already.

Importing is most of a short command's time, and the tests run thousands. Commands in the
background, in a terminal, in the benchmarks and from an installed wheel start as a user's do.
"""

import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

ENTRIES = {"layered": ("layered.cli.main", "main"), "mad": ("layered.cli.discuss", "discuss")}
_COMMANDS = "add chat collab decide discuss documents main report run setup status"
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *(f"layered.cli.{name}" for name in _COMMANDS.split()),
        *[
            "charset_normalizer",
            "frontmatter",
            "markdown_it",
            "pathspec",
            "platformdirs",
            "tomllib",
        ],
        __name__,
    ]
)


def _be(argv, cwd, env, folder):
    gc.freeze()
    for number, name, flags in (
        (0, "in", os.O_RDONLY),
        (1, "out", os.O_WRONLY),
        (2, "err", os.O_WRONLY),
    ):
        descriptor = os.open(f"{folder}/{name}", flags | os.O_CREAT | os.O_APPEND)
        os.dup2(descriptor, number)
    sys.stdin = open(0, encoding="utf-8", closefd=False)  # noqa: SIM115
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = argv
    module, name = ENTRIES[argv[0]]
    getattr(import_module(module), name)(prog_name=argv[0])


def run(argv, *, cwd, env, input, timeout):
    with tempfile.TemporaryDirectory() as folder:
        if input is None:
            Path(folder, "in").symlink_to(os.devnull)
        else:
            Path(folder, "in").write_text(input)
        process = _context.Process(target=_be, args=(argv, str(cwd), env, folder))
        process.start()
        process.join(timeout)
        if (code := process.exitcode) is None:
            process.kill()
            process.join()
        process.close()
        printed = [Path(folder, name).read_text() for name in ("out", "err")]
    assert code is not None, f"it did not end: {printed}"
    return subprocess.CompletedProcess(argv, code, *printed)
