"""What reading the diff costs.

The remarks are timed in this process, from the two trees to the list, for files of 200 lines with
10 new ones each. Medians of three runs.
"""

from bench.harness import Figure, scratch, timed
from layered.checkout.tracking.work import Version, Work
from layered.checks.edits import edits_in
from layered.checks.remarks.change import Edits
from layered.checks.remarks.reading import found_in
from layered.checks.runners.table import is_test_file
from layered.checks.syntax import functions_in
from layered.git.objects import differences


def reading(files: int) -> float:
    with scratch() as project:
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

        def read() -> None:
            functions_in.cache_clear()
            differences.cache_clear()
            assert not found_in(Edits(edits_in(top, work, is_test_file), lambda words: [], []))

        return sorted(timed(read) for __ in range(3))[1]


def measure() -> list[Figure]:
    few, many = reading(20), reading(200)
    return [
        Figure("Remarks on 20 files", f"{few * 1000:.0f} ms", "100 ms", few / 0.1, 1),
        Figure(
            "Remarks on 200 files", f"{many * 1000:.0f} ms", "ten times 20", many / few / 10, 1.1
        ),
    ]
