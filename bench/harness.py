"""What the benchmarks share. Each compares two things that it measures in the same run."""

import compileall
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

from tests.support.project import Project

LAST_RELEASE = "ab5e6e7"
GUARD = 1.2  # Of its time. A model takes so much longer that no more is asked of these.


@dataclass(frozen=True)
class Figure:
    measure: str
    ours: str
    against: str
    ratio: float
    target: float | None  # The most that the ratio may be.
    at_least: bool = False  # Then the least.

    def __str__(self) -> str:
        cells = [self.measure, self.ours, self.against, f"{self.ratio:.3g}", "", ""]
        if self.target is not None:
            is_met = self.ratio >= self.target if self.at_least else self.ratio <= self.target
            cells[4] = f"{'≥' if self.at_least else '≤'} {self.target:.3g}"
            cells[5] = "met" if is_met else "**missed**"
        return f"| {' | '.join(cells)} |"


@contextmanager
def scratch(source: Path | None = None, **settings: object) -> Iterator[Project]:
    """A workspace in git, in an empty environment with no real agent on PATH.

    With `source`, the layered in that folder is run.
    """
    with tempfile.TemporaryDirectory() as folder, closing(Project(Path(folder))) as project:
        project.env |= {"PYTHONPATH": str(source)} if source else {}
        project("init")
        project.configure(**settings)
        yield project


@contextmanager
def releases() -> Iterator[tuple[Path, Path]]:
    """The source of this checkout, and that of the last release."""
    top = Path(__file__).parents[1]
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", LAST_RELEASE], cwd=top)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        compileall.compile_dir(f"{folder}/layered", quiet=1)
        yield top, Path(folder)


def quick_agent(project: Project, name: str, script: str) -> None:
    project.settings["agents"][name] = {"kind": "command", "command": ["sh", "-c", script]}
    project.configure()


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def in_turns(*measurements: Callable[[], float], rounds: int) -> list[float]:
    """The median of each. They alternate, so that a slow minute of the machine hits them all."""
    results = [[measure() for measure in measurements] for _ in range(rounds)]
    return [median(column) for column in zip(*results, strict=True)]


def ms(seconds: float) -> str:
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def family(pid: int) -> list[psutil.Process]:
    head = psutil.Process(pid)
    return [head, *head.children(recursive=True)]
