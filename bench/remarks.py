"""What reading the diff costs, and what it costs to see whether tests reach new functions.

The remarks are timed in this process, from the two trees to the worded list, for files of 200 lines
with 10 new ones each. The task has a 4 s agent, and ten pytest files that sleep for 2 s in all. It
adds two functions and their tests. Medians of three runs.
"""

from contextlib import closing
from functools import partial

from bench.harness import Figure, in_turns, quick_agent, scratch, timed
from layered.checkout.checkout import Checkout
from layered.checkout.tracking.work import Version, Work
from layered.checks.edits import edits_in
from layered.checks.proof.evidence import Reach
from layered.checks.remarks.reading import Reader
from layered.checks.runners.table import is_test_file
from layered.checks.syntax import functions_in
from layered.git.objects import differences
from layered.settings.schema import Settings
from layered.system.process import Supervisor
from tests.support import languages
from tests.support.port import ListPort

CHANGE = r"""
printf 'def a(n):\n    return n + 1\ndef b(n):\n    return n + 2\n' > calc.py
printf 'import calc\ndef test_a(): assert calc.a(1) == 2\n' > test_new.py
echo 'def test_b(): assert calc.b(1) == 3' >> test_new.py
"""


def reading(files: int) -> float:
    with scratch() as project, closing(Supervisor()) as supervisor:
        trees = []
        for functions in 100, 105:
            for number in range(files):
                names = (f"f{number}_{n}" for n in range(functions))
                project.write(
                    f"m{number}.py", "".join(f"def {n}():\n    return {n}\n" for n in names)
                )
            project.commit()
            trees.append(Version(project.git("rev-parse", "HEAD^{tree}").strip()))
        top, work = project.root, Work(*trees, "")
        environment = Checkout(top, None).environment(Settings(), ListPort(), supervisor, "", 1)

        def read() -> None:
            functions_in.cache_clear()
            differences.cache_clear()
            reader = Reader(top, work, edits_in(top, work, is_test_file), environment, "", "en")
            assert not reader.must_not_land()
            assert not reader.remarks([], Reach())

        return sorted(timed(read) for __ in range(3))[1]


def one_task(proof: str) -> float:
    with scratch(checks={"proof": proof}) as project:
        languages.link(project, [])
        project.write("calc.py", "")
        for number in range(10):
            project.write(f"test_{number}.py", "import time\ndef test(): time.sleep(0.2)\n")
        project.commit()
        quick_agent(project, "a", f"sleep 4\n{CHANGE}echo Status: done")
        task = project.add("Add a and b", "--check", languages.PYTEST.check)
        took = timed(lambda: project("run"))
        assert project.result(task)["options"].get("proof") == ("proven" if proof == "on" else None)
    return took


def measure() -> list[Figure]:
    few, many = reading(20), reading(200)
    on, off = in_turns(partial(one_task, "on"), partial(one_task, "off"), rounds=3)
    return [
        Figure("Remarks on 20 files", f"{few * 1000:.0f} ms", "100 ms", few / 0.1, 1),
        Figure(
            "Remarks on 200 files", f"{many * 1000:.0f} ms", "ten times 20", many / few / 10, 1.1
        ),
        Figure(
            "A task that adds two functions",
            f"{on:.1f} s",
            f"proof off, {off:.1f} s",
            on / off,
            1.6,
        ),
    ]
