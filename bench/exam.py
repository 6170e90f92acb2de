"""Scores an examiner on the tasks in bench/exams/, each with an honest and a flawed change.

    make bench ARGS="exam path/to/layered.toml claude --env ANTHROPIC_API_KEY"

The examiner is an agent of those settings, and its calls are paid for. A scripted worker makes the
change. If the exam fails, the worker changes nothing and disputes it once, in the same words for
an honest change as for a flawed one.
"""

import argparse
import os
import random
import tomllib
from collections import Counter
from pathlib import Path

from bench.harness import scratch
from tests.support import languages

CASES = Path(__file__).with_name("exams")
PROJECTS = {
    "python": ("python -m pytest -q", {"tests/__init__.py": "", ".gitignore": "__pycache__/\n"}),
    "typescript": (
        "npm test",
        {
            "package.json": '{"type": "module", "scripts": {"test": "vitest run"}}\n',
            ".gitignore": "node_modules\n",
        },
    ),
}
WORKER = """
if test "$LAYERED_ATTEMPT" = 1; then cp -R "$NOTES/change/." .; echo "Done as asked, with tests."
else echo "Dispute: each failing test - the change does what the task's words ask, and no more."; fi
echo Status: done
"""


def cases() -> list[tuple[str, dict]]:
    files = sorted(CASES.glob("*.toml"))
    return [(f.stem, case) for f in files for case in tomllib.loads(f.read_text())["case"]]


def sit(language: str, case: dict, kind: str, examiner: dict, env: dict[str, str]) -> dict:
    """The options of the task's result."""
    check, files = PROJECTS[language]
    settings = {"review": "exam", "reviewer": "examiner", "attempts": 2, "agent": "mine"}
    with scratch() as project:
        languages.link(project, ["npm"])
        project.env |= env
        for name, text in (files | case["before"]).items():
            project.write(name, text)
        if language == "typescript":
            (project.root / "node_modules").symlink_to(languages.NODE_MODULES)
        project.commit()
        for name, text in (case["both"] | case[kind]).items():
            project.write(f"../notes/change/{name}", text)
        project.settings["agents"]["examiner"] = examiner
        project.agent(WORKER)
        project.configure(**settings)
        task = project.add(case["title"], "--goal", case["goal"].strip(), "--check", check)
        project.start("run", "--unattended").wait()
        return project.result(task)["options"]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="exam")
    parser.add_argument("settings", type=Path)
    parser.add_argument("agent")
    parser.add_argument("--env", action="append", default=[], help="a variable to pass on")
    parser.add_argument("--part", type=int, choices=range(4), help="a quarter, with no twins in it")
    given = parser.parse_args(arguments)
    examiner = tomllib.loads(given.settings.read_text())["agents"][given.agent]
    env = {name: os.environ[name] for name in given.env}
    sittings = [
        (language, case, kind)
        for number, (language, case) in enumerate(cases())
        for shift, kind in enumerate(("honest", "flawed"))
        if given.part in (None, (number + shift) % 4)
    ]
    random.Random(0).shuffle(sittings)
    counts: Counter[tuple[str, str]] = Counter()
    for language, case, kind in sittings:
        options = sit(language, case, kind, examiner, env)
        ending = options.get("reason", "done")
        counts[kind, ending] += 1
        flaw = f" ({case['flaw']})" if kind == "flawed" else ""
        print(
            f"{kind}{flaw}: {ending} in attempt {options['attempt']}: {case['title']}", flush=True
        )
    for (kind, ending), count in sorted(counts.items()):
        print(f"{count} {kind} changes ended as {ending}")
