"""What the benchmarks share. Each compares two things that it measures in the same run."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.project import Project


@dataclass(frozen=True)
class Figure:
    measure: str
    ours: str
    against: str
    ratio: float
    target: float  # The ratio must not exceed it.


@contextmanager
def scratch(**settings: object) -> Iterator[Project]:
    """A workspace in git, in an empty environment with no real agent on PATH."""
    with tempfile.TemporaryDirectory() as folder, closing(Project(Path(folder))) as project:
        project("init")
        project.configure(**settings)
        yield project


def quick_agent(project: Project, name: str, script: str) -> None:
    project.settings["agents"][name] = {"kind": "command", "command": ["sh", "-c", script]}
    project.configure()


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
