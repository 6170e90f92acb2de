"""A round of two instant shell agents, from the log's own times, without the first round.

The original `mad` is not installed here: its 4.2 s a round is a recorded figure, not from this run.
"""

import json
from datetime import datetime
from statistics import median

from bench.harness import Figure, quick_agent, scratch

ORIGINAL_S = 4.2
RESTLESS = "printf 'Position: idea %s\\nOpinion: alternative\\nConfidence: 0.5\\n' $$"


def one_run() -> float:
    with scratch() as project:
        for name in "ab":
            quick_agent(project, name, RESTLESS)
        name = project.json("discuss", "new", "What?", "--run", "--json", code=3)["id"]
        lines = map(json.loads, project.read(f"discussions/{name}.jsonl").splitlines())
        ends = {
            line["round"]: datetime.fromisoformat(line["ts"]) for line in lines if "round" in line
        }
    return (ends[5] - ends[1]).total_seconds() / 4


def measure() -> list[Figure]:
    ours = median(one_run() for _ in range(5))
    against = f"the original, {ORIGINAL_S} s (recorded)"
    return [
        Figure("A discussion round", f"{ours * 1000:.0f} ms", against, ours / ORIGINAL_S, 1 / 80)
    ]
