"""The acceptance commands of the shipped tasks. Each exits 1 and names what a page lacks."""

import re
import subprocess
import sys
from pathlib import Path


def expected(page: str) -> list[str]:
    if page == "modules":
        return [f"`{path}` | " for path in Path("layered").rglob("*.py")]
    overview = subprocess.check_output(["layered", "--help"], text=True).partition("Set up:")[2]
    return [f"Usage: layered {name} " for name in re.findall(r"^  (\w+)  ", overview, re.M)]


def main(page: str) -> None:
    text, wanted = Path(f"docs/{page}.md").read_text(encoding="utf-8"), expected(page)
    lacking = [entry for entry in wanted if entry not in text or f"{entry} |" in text]
    if lacking or not wanted:
        sys.exit(f"docs/{page}.md lacks: {lacking}")
    print(f"all {len(wanted)} {page} are documented")


if __name__ == "__main__":
    main(sys.argv[1])
