"""Runs the named benchmarks, or all, and prints one table."""

import sys
from importlib import import_module
from pathlib import Path


def main() -> None:
    every = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"run", "harness"})
    print("| Measure | layered | Against | Ratio | Target | |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or every:
        for row in import_module(name).measure():
            verdict = "met" if row.ratio <= row.target else "**missed**"
            cells = (
                row.measure,
                row.ours,
                row.against,
                f"{row.ratio:.3g}",
                f"{row.target:.3g}",
                verdict,
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
