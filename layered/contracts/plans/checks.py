"""Finds a plan's criteria and validation commands."""

import re
from collections.abc import Collection

from layered.contracts import vocabulary
from layered.contracts.markdown.blocks import Line
from layered.contracts.markdown.text import code, spans
from layered.contracts.models import Criterion, commands_in
from layered.contracts.plans.tree import Node

# Programs that check and end. Any other command in a list of criteria stays text.
_CHECKS = re.compile(
    r"(\w+=\S+ )*(\S*(venv/bin|node_modules/\.bin)/)?"
    r"((uv|poetry|pdm) run |npx |bunx |pnpm exec |python3? -m |bundle exec )?"
    r"(pytest|unittest|ruff check|mypy|flake8|pyright|jest|vitest run|tsc|eslint|rspec|phpunit|tox"
    r"|nox|ctest|rake test|test -[defsx]|grep -q|(python3? |\./)manage\.py test|playwright test"
    r"|golangci-lint run|(go|cargo|dotnet|mvn|swift|mix|deno|flutter|\./gradlew|gradle) "
    r"(test|vet|build|check|clippy|verify|analyze)|node (--test|\S+\.test\.[cm]?js)"
    r"|(npm|pnpm|yarn|bun|make|just)( run)? (test|lint|check|build|type-?check)[\w:-]*)(\s.*)?"
)
_PREPARES = re.compile(r"(cd|export|source|tail|head|grep(?! -q)) ")
_UNFIT = re.compile(r"<[\w -]+>|\.\.\.(?<!/\.\.\.)|…|\$\(|`|watch\b|--(fix|ui|write)\b")
EXPECTS_FAILURE = re.compile(r"\bfail|失败|报错", re.IGNORECASE)
_WORK = re.compile(r"(?i)\W*(write|add|create|implement|update|fix|编写|添加|新增|补充|创建|实现)")


def section_kind(name: str) -> str | None:
    """`commands`, `each`, `criteria`, `tests` or `later`, if a heading or a label names one."""
    name = name.strip("*_:： ")
    is_criteria = vocabulary.lookup("sections.task", name) == "criteria"
    return vocabulary.lookup("sections.plan", name) or ("criteria" if is_criteria else None)


def is_check(command: str, known: Collection[str] = ()) -> bool:
    """Whether a command is among the `known`, or each of its steps only checks or prepares."""
    steps = re.split(r"&&|\|\|?|;", re.sub(r"'[^']*'|\"[^\"]*\"", "x", command[:2000]))
    work = [step for step in map(str.strip, steps) if not _PREPARES.match(step)]
    are_checks = work and all(step in known or _CHECKS.fullmatch(step) for step in work)
    return bool(command) and (command in known or bool(are_checks and not _UNFIT.search(command)))


def criterion(text: str, checked: bool = False) -> Criterion:
    """A criterion, in which a quoted test command is marked to be run."""
    if not commands_in(text) and not EXPECTS_FAILURE.search(re.sub("`.*?`", "", text[:1000])):
        for span in reversed(spans(text)):
            if is_check(span.code):
                text = text[: span.start] + code(f"$ {span.code}") + text[span.end :]
    return Criterion(text, checked)


def fenced_commands(lines: list[Line]) -> list[str]:
    texts = (line.text.strip() for line in lines if line.kind == "code")
    commands = (re.sub(r"^\$ |\s+#.*", "", t) for t in texts if not t.startswith(("```", "~~~")))
    return [command for command in commands if command and not command.startswith("#")]


def criteria_under(section: Node) -> list[Criterion]:
    items = [node for node in section.walk() if not node.is_heading and node.text]
    listed = [criterion(item.text) for item in items if not item.children and item.mark != "x"]
    listed += [criterion(item.text) for item in items if item.children and item.is_open]
    return listed + [Criterion(command=c) for c in fenced_commands(section.below) if is_check(c)]


def commands_under(section: Node) -> list[Criterion]:
    """A section of validation commands: every command in it is one."""
    items = [node for node in section.walk() if not node.is_heading]
    quoted = [found[0].code for item in items if (found := spans(item.text))]
    bare = [item.text for item in items if is_check(item.text)]
    commands = [c.removeprefix("$ ") for c in [*quoted, *bare, *fenced_commands(section.below)]]
    return [Criterion(command=c) for c in commands if c and not _UNFIT.search(c)]


def is_test_list(section: Node) -> bool:
    """Whether a section lists what must hold. Under `Testing`, "Write tests" is work."""
    kind = section_kind(section.plain)
    work = (node for node in section.walk() if node.is_box and _WORK.match(node.plain))
    return kind in ("criteria", "each") or (kind == "tests" and not any(work))


def criteria_in(unit: Node) -> tuple[list[Criterion], set[int]]:
    """The criteria within one unit of work, and the lines that they take up."""
    found: list[Criterion] = []
    taken: set[int] = set()
    labelled = _items_after_labels(unit)
    for node in unit.walk():
        if node.number in taken:
            continue
        label, _, rest = node.plain.replace("：", ":").partition(":")
        if node.children and not rest.strip() and is_test_list(node):
            found += criteria_under(node)
        elif section_kind(label) == "criteria" and rest.strip() and not node.is_heading:
            found += [criterion(rest.strip()), *criteria_under(node)]
        elif node.number in labelled:
            found += [criterion(node.text), *criteria_under(node)]
            taken.add(labelled[node.number])
        elif node.is_box and commands_in(node.text):
            found.append(Criterion(node.text, node.mark == "x"))
        else:
            continue
        taken.update(line.number for line in [*node.own, *node.below])
    return [*found, *_expected_to_pass(unit.below)], taken


def _items_after_labels(unit: Node) -> dict[int, int]:
    """The items that follow a line such as `**Acceptance criteria:**`, each with that line."""
    starts = {node.number: node for node in unit.walk() if not node.is_heading}
    found = {}
    label = 0
    for line in unit.below:
        if line.number in starts:
            if label:
                found[line.number] = label
        elif line.text[:1].strip():
            is_label = line.kind == "text" and section_kind(line.text) in ("criteria", "each")
            label = line.number if is_label else 0
    return found


def _expected_to_pass(lines: list[Line]) -> list[Criterion]:
    """`Run: COMMAND` over `Expected: PASS`. The same command is often to fail first."""
    passes: dict[str, bool] = {}
    command = ""
    for index, line in enumerate(lines):
        text = line.text.replace("*", "").strip(" -")
        if line.kind == "text" and re.match(r"(run|运行)\s*[:：]", text, re.I):
            command = next((span.code for span in spans(line.text)), "")
        elif line.opens == 3 and not command:  # The command is in a fence of its own.
            command = lines[index + 1].text.strip() if index + 1 < len(lines) else ""
        elif line.opens:
            command = ""
        elif command and re.match(r"(expected|预期)\s*[:：]", text, re.I):
            said = re.sub(r"(no|0|zero) (new )?fail", "", text, flags=re.I)
            passes[command] = not EXPECTS_FAILURE.search(said)
            command = ""
    return [Criterion(command=c) for c, passed in passes.items() if passed and is_check(c)]
