"""What the manual points to exists, and it names every command and setting."""

import re
from pathlib import Path

from msgspec import Struct

from layered.cli.main import COMMANDS
from layered.settings import schema

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
MANUAL = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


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
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors_in(target), f"{page.name}: {name}#{anchor}"
        assert set(re.findall(r"`layered ([a-z]+)", text)) <= commands, page.name


def test_the_source_files_that_are_named_exist():
    sources = [
        str(path) for folder in ("layered", "tests") for path in (ROOT / folder).rglob("*.py")
    ]
    for page in ROOT / "CONTRIBUTING.md", ROOT / "docs/architecture.md":
        for name in re.findall(r"`([\w/]+\.py)`", page.read_text()):
            assert any(path.endswith(f"/{name}") for path in sources), f"{page.name}: {name}"


def test_every_command_and_setting_is_named():
    commands = {name for group in COMMANDS.values() for name in group}
    assert commands <= set(re.findall(r"layered ([a-z]+)", MANUAL))
    tables = [one for one in vars(schema).values() if isinstance(one, type(Struct))]
    keys = {key for table in tables for key in table.__struct_fields__}
    assert keys <= set(re.findall(r"(?m)(?:^|[`\[])(\w+)(?=[`\].]| =)", MANUAL))


def test_the_manual_is_short():
    assert len(MANUAL.split()) <= 18_000
