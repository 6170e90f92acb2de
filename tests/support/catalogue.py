"""Keeps the Chinese catalogue. `make messages` adds new entries to it, and compiles it."""

import ast
import io
from inspect import cleandoc
from typing import get_args

import click
import jinja2
from babel.messages import Catalog, mofile, pofile

from layered.cli.language import paragraphs
from layered.cli.main import main
from layered.cli.participants import codex_agent
from layered.contracts import discussion, models, request_kinds, stops, wire
from layered.contracts.phrases import PHRASES
from layered.contracts.templates import shipped_folder
from layered.messages import DOCUMENT, DOMAIN, FOLDER
from layered.panels import consensus
from layered.web import assets

SOURCE = FOLDER / "zh" / "LC_MESSAGES" / f"{DOMAIN}.po"
COMPILED = SOURCE.with_suffix(".mo")
SHOWN_TYPES = (
    *(wire.TaskState, wire.Assurance, models.ProofState, models.Proof, models.Severity),
    *(models.Kind, request_kinds.RequestKind, request_kinds.PauseCause, stops.StopCode),
    *(discussion.Opinion, consensus.State),
)
# The codes that people read, and that none of those types names.
OPTIONS = (
    *("allow", "always", "deny", "approve", "reject", "reply", "confirm", "cancel", "retry"),
    *("stop", "use", "ignore", "restart", "new", "wait", "fail", "check"),
)
REASONS = (
    *("agent_failed", "check_failed", "tests_weakened", "unproven", "wiped", "review_failed"),
    *("review_objected", "not_reviewed", "protected", "not_read_only", "missing_output"),
    *("outside_link", "not_redone", "no_change", "reported_failed", "reported_partial"),
    *("invalid_result", "invalid_task", "unsupported", "conflict", "red_merge", "work_lost"),
    *("change_not_found", "exam_failed", "must_not_land", "not_red", "check_unknown"),
    *("patched", "needs_a_yes"),
)
OTHERS = ("guardian", "executor", "strategist", "met", "open", "ok", "tests_changed")
# What click says itself, under the words that it looks up.
OF_CLICK = (
    *("Usage:", "Options", "Show this message and exit.", "Show the version and exit.", "required"),
    *("Error: {message}", "Try '{command} {option}' for help.", "Missing argument"),
    *("Missing option", "Missing command.", "Invalid value for {param_hint}: {message}"),
    *("Invalid value: {message}", "No such command {name!r}.", "No such option {name!r}."),
    *(
        "{value} is not in the range {range}.",
        "Error: invalid input",
        "Aborted!",
        "default: {default}",
    ),
)


def _help_texts(command):
    options = [option for option in command.params if not getattr(option, "hidden", False)]
    for text in command.help, *(getattr(option, "help", None) for option in options):
        yield from paragraphs(cleandoc(text or ""))
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from _help_texts(command.get_command(None, name))


def _marked(path):
    """Babel's own extractor misses a mark inside another call's arguments."""
    for node in ast.walk(ast.parse(path.read_text())):
        is_mark = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("_", "N_")
        if is_mark and isinstance(node.args[0], ast.Constant):
            yield node.args[0].value


def in_documents():
    found = set(PHRASES.values())
    for path in shipped_folder().rglob("*.j2"):
        calls = jinja2.Environment().parse(path.read_text()).find_all(jinja2.nodes.Call)
        found |= {call.args[0].value for call in calls if getattr(call.node, "name", "") == "_"}
    return found


def wanted():
    """Every text that needs a translation, with its context."""
    marked = [text for path in FOLDER.parent.rglob("*.py") for text in _marked(path)]
    marked += assets.marked_texts()
    codes = [code for kind in SHOWN_TYPES for code in get_args(kind)]
    codes += [*OPTIONS, *REASONS, *OTHERS]
    helps = [*_help_texts(main), *_help_texts(codex_agent)]
    messages = {*marked, *(code.replace("_", " ") for code in codes), *helps, *OF_CLICK}
    return {(text, "") for text in messages} | {(text, DOCUMENT) for text in in_documents()}


def read():
    with SOURCE.open("rb") as file:
        return pofile.read_po(file)


def compiled(catalogue):
    data = io.BytesIO()
    mofile.write_mo(data, catalogue)
    return data.getvalue()


def update():
    old = read()
    new = Catalog("zh", DOMAIN, "", fuzzy=False)
    new.mime_headers = old.mime_headers
    for text, context in sorted(wanted()):
        known = old.get(text, context or None)
        new.add(text, known.string if known else "", context=context or None)
    with SOURCE.open("wb") as file:
        pofile.write_po(file, new, width=100)
    COMPILED.write_bytes(compiled(read()))
    return [entry.id for entry in new if entry.id and not entry.string]


if __name__ == "__main__":
    for missing in update():
        print(f"Translate in {SOURCE.name}: {missing!r}")
