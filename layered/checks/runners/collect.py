"""Runs a check so that its runner reports each test, and gathers what it reported."""

import os
import re
import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_config_path

from layered.checks.runners.files import Reports
from layered.checks.runners.table import RUNNERS, without_fail_fast
from layered.contracts.outcomes import Outcomes
from layered.environment import CommandRun, Environment
from layered.system.output import Capture

_NODE_HOOK = Path(__file__).with_name("node_hook.cjs")
# pytest expands variables in this path. This one is set only inside a test, so a pytest that a
# test starts writes elsewhere.
_PYTEST_REPORT = "pytest${PYTEST_CURRENT_TEST}"
_MOST_READ = 2 * 1024 * 1024  # Of a longer output, the start and the end.
_CUTS_OUTPUT = re.compile(r"\|&? *(tail|head|grep|sed|awk)\b")
COLOURS = re.compile(r"\x1b\[[0-9;]*m|\r")
_RUNS_NO_TEST_ON_PURPOSE = re.compile(r"--(collect-only|co|no-run|list|passWithNoTests)\b")


def run_reported(environment: Environment, command: str, limit_s: float | None) -> CommandRun:
    """Run a check. A runner's report overrules the exit code, which a pipe or a script may hide."""
    if environment.settings.checks.proof == "off":
        return environment.run(command, limit_s)

    def plain(data: bytes) -> str:
        text = COLOURS.sub("", data.decode(errors="replace"))
        return text.replace(f"{environment.folder.resolve()}/", "")

    printed = Capture(_MOST_READ)
    stale = _users_reports(environment)
    with TemporaryDirectory(prefix="layered-") as name:
        folder = Path(name)
        with _draining(folder / _PYTEST_REPORT) as from_pytest:
            variables = _variables(folder, environment.folder)
            whole = without_fail_fast(command)
            run = environment.run(whole, limit_s, variables, printed.add, shared=folder)
        written = sorted(_users_reports(environment) - stale)
        reports = Reports(
            printed=plain(printed.data()),
            users_junit=[path.read_bytes() for path, __ in written],
            from_pytest=[part for part in re.split(rb"(?=<\?xml )", b"".join(from_pytest)) if part],
            from_jest=[path.read_bytes() for path in sorted(folder.glob("*.json"))],
            from_node=[plain(path.read_bytes()) for path in sorted(folder.glob("node-*.txt"))],
            folder=environment.folder,
        )
    into = Outcomes()
    reported = [runner for runner in RUNNERS if runner.read and runner.read(reports, into)]
    is_cut = printed.is_cut or bool(_CUTS_OUTPUT.search(command))
    into.may_be_cut = is_cut and any(runner.prints_no_total for runner in reported)
    outcomes = into if reported else None
    names_our_report = re.compile(rf"(?m)^.*{re.escape(folder.name)}/(pytest|jest|vitest).*\n?")
    output, whole = (names_our_report.sub("", text) for text in (run.output, run.whole_output))
    run = replace(run, command=command, output=output, whole_output=whole, outcomes=outcomes)
    if outcomes and outcomes.failed_cases:
        return replace(run, fault="tests_failed")
    if outcomes and outcomes.ran_nothing and not _RUNS_NO_TEST_ON_PURPOSE.search(command):
        return replace(run, fault="no_tests")
    return run


def _has_its_own_pytest_report(project: Path) -> bool:
    """pytest writes only one, and ours would take its place."""
    texts = [os.environ.get("PYTEST_ADDOPTS", "").encode()]
    for name in "pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini":
        with suppress(OSError):
            texts.append((project / name).read_bytes())
    return any(re.search(rb"--junit-?xml", text) for text in texts)


def _variables(folder: Path, project: Path) -> dict[str, str]:
    report = shlex.quote(f"--junitxml={folder / _PYTEST_REPORT}")
    if _has_its_own_pytest_report(project):
        report = ""
    added = {  # They also turn fail-fast off.
        "PYTEST_ADDOPTS": f"{report} --continue-on-collection-errors --maxfail=0",
        "SPEC_OPTS": "--no-fail-fast",
        "NODE_OPTIONS": f'--require="{_NODE_HOOK}"',
        "GOFLAGS": "-test.v=true",
    }
    users = {"GOFLAGS": _saved_go_flags(), **os.environ}
    found = {name: f"{users.get(name, '')} {text}".strip() for name, text in added.items()}
    return found | {"LAYERED_REPORTS": str(folder)}


def _saved_go_flags() -> str:
    """What `go env -w` saved, which our variable would hide."""
    with suppress(OSError):
        saved = Path(os.environ.get("GOENV") or user_config_path("go") / "env").read_text()
        return " ".join(re.findall("^GOFLAGS=(.*)", saved, re.MULTILINE))
    return ""


@contextmanager
def _draining(path: Path) -> Iterator[list[bytes]]:
    """Gather all that is written to `path`. In a file, each pytest would overwrite the last."""
    os.mkfifo(path)
    gathered: list[bytes] = []
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        reader = threading.Thread(target=lambda: gathered.append(pipe.read()), daemon=True)
        with path.open("wb"):  # Until this is closed, the reader sees no end.
            os.set_blocking(pipe.fileno(), True)
            reader.start()
            yield gathered
        reader.join()


def _users_reports(environment: Environment) -> set[tuple[Path, int]]:
    """The files of `[checks] junit`, each with the time of its last change."""
    found = set()
    for pattern in environment.settings.checks.junit:
        for path in environment.folder.glob(pattern):
            with suppress(OSError):
                if path.is_file():
                    found.add((path, path.stat().st_mtime_ns))
    return found
