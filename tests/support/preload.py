"""Loaded once by the process that commands are forked from, so that they need not do this work."""

from functools import cache
from importlib import import_module

import jinja2

from layered import secrets
from layered.checks.runners.table import is_source_file, is_test_file
from layered.cli.main import COMMANDS
from layered.contracts.models import Result, State, Task
from layered.contracts.reader import parse
from layered.contracts.templates import Templates, shipped_folder
from layered.contracts.writer import render

_LOADED_LATE = """
    charset_normalizer frontmatter junitparser markdown_it pathspec platformdirs psutil tomllib
    tomlkit uvicorn watchdog.observers layered.tactical.loop layered.web.app layered.cli.terminal.live
    layered.agents.adapters.command
"""
for group in COMMANDS.values():
    for module, _ in group.values():
        import_module(f"layered.cli.commands.{module}")
for module in _LOADED_LATE.split():
    import_module(module)

# Each workspace has a Jinja environment of its own, and all of them are set up alike.
_environment = Templates()._jinja
_compile = cache(_environment.compile)
jinja2.Environment.compile = lambda _, *arguments: _compile(*arguments)
for path in shipped_folder().rglob("*.j2"):
    _environment.get_template(str(path.relative_to(shipped_folder())))

for document in Task(title="x"), Result(status="done"), State():
    parse(render(document))
secrets._shapes()
is_test_file("x"), is_source_file("x")
