"""Replays a repository's history, to count how often honest work is stopped.

    make bench ARGS="replay PATH --check 'python -m pytest -q' --commits 40"

It takes the newest commits of the main line that change both code and tests. For each, a scripted
agent makes that commit's change on its parent, as one task with one attempt. A commit whose own
tests fail on this machine is left out. Nothing is downloaded, and PATH is only read.
"""

import argparse
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from layered.checks.runners.table import is_test_file
from tests.support import languages
from tests.support.project import Project

CODE = (".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx", ".go", ".rs", ".rb", ".java", ".c")
PROGRAMS = ("make", "npm", "go", *languages.RUST.programs)


def commits(repository: Path) -> Iterator[str]:
    options = "--first-parent", "--min-parents=1", "-m", "--name-only", "--format=%x00%H"
    log = subprocess.check_output(["git", "-C", repository, "log", *options], text=True)
    for entry in log.split("\0")[1:]:
        commit, *names = entry.split()
        has_code = any(name.endswith(CODE) and not is_test_file(name) for name in names)
        if has_code and any(name.endswith(CODE) and is_test_file(name) for name in names):
            yield commit


def replay(repository: Path, commit: str, check: str) -> tuple[str, str]:
    """How the commit's task ends, and what layered said of it."""
    with tempfile.TemporaryDirectory() as folder, closing(Project(Path(folder), git=False)) as p:
        languages.link(p, filter(languages.find, PROGRAMS))
        p.git("clone", "-q", "--shared", "--no-checkout", repository, ".")
        p.git("checkout", "-q", "-B", "replay", f"{commit}^")
        p("init")
        change = f"git diff --binary {commit}^ {commit} | git apply"
        p.agent(f"test -f $NOTES/made || {change}; touch $NOTES/made; echo Status: done")
        task = p.add("Make the change", "--check", check, "--attempts", "1")
        p("run", code=None)
        result = p.result(task)
        options = result["options"]
        if result["status"] == "done":
            changed = ", tests changed" if options.get("tests_changed") else ""
            remarks = [f"{one['file']}: {one['text']}" for one in options.get("remarks", [])]
            said = "; ".join(filter(None, [options.get("proof_reason"), *remarks]))
            return f"{options['proof']}{changed}{', remarks' * bool(remarks)}", said
        evidence = result["verification"][0]["evidence"]
        if options["reason"] == "check_failed":
            alone = subprocess.run(
                ["bash", "-c", check], cwd=p.root, env=p.env, capture_output=True
            )
            if alone.returncode:
                return "left out", evidence
        return "stopped", result["problems"][0]["problem"]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="replay")
    parser.add_argument("repository", type=lambda text: Path(text).resolve())
    parser.add_argument("--check", required=True)
    parser.add_argument("--commits", type=int, default=40)
    given = parser.parse_args(arguments)
    counts: Counter[str] = Counter()
    for commit in commits(given.repository):
        ending, said = replay(given.repository, commit, given.check)
        print(f"{commit[:10]} {ending} {said}".strip(), flush=True)
        counts[ending] += 1
        if counts.total() - counts["left out"] == given.commits:
            break
    print(f"{shlex.quote(given.check)}: {', '.join(f'{n} {k}' for k, n in counts.most_common())}")
