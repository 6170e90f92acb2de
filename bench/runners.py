"""layered and its peers, each given the same tasks and the same fake `claude`."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.harness import scratch
from tests.support.project import Project

PEERS = Path(__file__).parents[1] / ".tools/peers/node_modules/.bin"
SUCCESS = "<promise>COMPLETE</promise>\nStatus: done"  # ralph-tui's marker, and ours.


def fake_claude(project: Project, reply: str = SUCCESS, code: int = 0, script: str = "") -> None:
    """It notes when it started, changes a file and replies, without starting another process."""
    lines = [
        {"type": "system", "subtype": "init", "session_id": "s"},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": reply}]}},
        {"type": "result", "subtype": "success", "result": reply, "usage": {"output_tokens": 1}},
    ][: 2 if code else 3]
    printed = " ".join(f"'{json.dumps(line)}'" for line in lines)
    (project.bin / "claude").write_text(
        f"""#!{shutil.which("bash")}
[ "$1" = --version ] && echo "2.1.358 (Claude Code)" && exit
echo $EPOCHREALTIME >> $NOTES/starts
echo $EPOCHREALTIME > work.txt
{script}
read -r
printf '%s\\n' {printed}
exit {code}
"""
    )
    (project.bin / "claude").chmod(0o755)


@contextmanager
def arena(reply: str = SUCCESS, code: int = 0, source: Path | None = None) -> Iterator[Project]:
    with scratch(source, agents={"claude": {}}) as project:
        for name in "bun", "ralph-tui", "ralphy", "backlog":
            (project.bin / name).symlink_to(PEERS / name)
        (project.bin / "which").symlink_to(shutil.which("which"))
        fake_claude(project, reply, code)
        project.commit()
        yield project


def queue(project: Project, count: int, check: str = "true") -> None:
    plan = "".join(f"- [ ] Task {n}\n  - [ ] `$ {check}`\n" for n in range(count))
    project("add", "--file", "-", input=plan)


# Each runs `count` tasks, and returns how many it marked done.


def layered(project: Project, count: int, check: str = "true") -> int:
    queue(project, count, check)
    project("run", code=None)
    return list(project.states().values()).count("done")


def ralph_tui(project: Project, count: int, check: str = "true", iterations: int = 0) -> int:
    story = {"priority": 1, "passes": False, "acceptanceCriteria": [f"`{check}` passes"]}
    stories = [{"id": f"US-{n}", "title": f"Task {n}", **story} for n in range(count)]
    prd = project.write("prd.json", json.dumps({"name": "bench", "userStories": stories}))
    project.commit()
    options = f"--headless --no-setup --no-notify --iterations {iterations} --delay 0"
    call = f"run --prd prd.json --agent claude {options}"
    project(*call.split(), program="ralph-tui", code=None)
    return sum(story["passes"] for story in json.loads(prd.read_text())["userStories"])


def ralphy(project: Project, count: int, check: str = "true", iterations: int = 0) -> int:
    tasks = "".join(f"- [ ] Task {n}, so that `{check}` passes\n" for n in range(count))
    prd = project.write("PRD.md", tasks)
    project.commit()
    bounds = ["--max-iterations", iterations, "--retry-delay", 0] if iterations else []
    project("--prd", "PRD.md", *bounds, program="ralphy", code=None)
    return prd.read_text().count("[x]")


def mean_gap_s(project: Project, count: int) -> float:
    """From one agent's start to the next, over the first `count` since the last call."""
    starts = [float(line) for line in project.note("starts").split()][:count]
    (project.notes / "starts").unlink()
    assert len(starts) == count
    return (starts[-1] - starts[0]) / (count - 1)
