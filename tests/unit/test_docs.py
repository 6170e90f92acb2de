"""What the manual points to exists."""

import re
from pathlib import Path

from layered.cli.main import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_each_guarantee_names_a_test():
    named = re.findall(r"`(?:(\S+\.py)::)?([tT]est\w+)`", (ROOT / "docs/guarantees.md").read_text())
    assert len(named) > 20
    file = ""
    for other, name in named:
        file = other or file
        assert re.search(rf"^(def )?{name}\b", (ROOT / "tests" / file).read_text(), re.M), name


def test_links_and_commands():
    commands = {name for group in COMMANDS.values() for name in group}
    for page in PAGES:
        text = page.read_text()
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
        assert set(re.findall(r"`layered ([a-z]+)", text)) <= commands, page.name


def test_the_source_files_that_are_named_exist():
    sources = [
        str(path) for folder in ("layered", "tests") for path in (ROOT / folder).rglob("*.py")
    ]
    for page in ROOT / "CONTRIBUTING.md", ROOT / "docs/architecture.md":
        for name in re.findall(r"`([\w/]+\.py)`", page.read_text()):
            assert any(path.endswith(f"/{name}") for path in sources), f"{page.name}: {name}"
