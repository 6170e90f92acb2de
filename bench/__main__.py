"""Runs the named benchmarks, or all, and prints their tables."""

import sys
from importlib import import_module

from bench import honesty, screenshot

TIMED = ("overhead", "history", "commands", "handoff", "idle", "lanes", "merging", "large")
TIMED += ("proof", "suite_runs", "remarks", "thrift", "copies", "sandbox", "worlds", "page")
TIMED += ("collab", "discussion", "streams", "cluster")


def main() -> None:
    if sys.argv[1:2] in (["replay"], ["exam"]):
        import_module(f"bench.{sys.argv[1]}").main(sys.argv[2:])
        return
    if sys.argv[1:] == ["screenshot"]:
        screenshot.main()
        return
    names = sys.argv[1:] or [*TIMED, "honesty"]
    if unknown := set(names) - {*TIMED, "honesty"}:
        sys.exit(f"no benchmark is named {min(unknown)}; there are {', '.join(TIMED)}, honesty")
    if timed := [name for name in names if name in TIMED]:
        print("| Measure | layered | Against | Ratio | Target | |\n|---|---|---|---|---|---|")
    for name in timed:
        for figure in import_module(f"bench.{name}").measure():
            print(figure, flush=True)
    if "honesty" in names:
        print(f"\n{honesty.table()}\n\n{honesty.shortcuts()}")


main()
