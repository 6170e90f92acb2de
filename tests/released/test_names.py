"""No name that a release had disappears. released.txt only ever gains lines."""

from contextlib import closing

import pytest

from layered.store.workspace import Workspace
from tests.released import surface
from tests.released.workspace import unpack
from tests.support.server import Server


@pytest.mark.parametrize(
    ("kind", "today"),
    [
        ("command", surface.commands),
        ("route", surface.routes),
        ("template", surface.templates),
        ("python", surface.python_names),
        ("stored", surface.stored_names),
    ],
)
def test_no_name_disappears(kind, today):
    assert surface.released(kind) - set(today()) == set()


def test_no_mcp_tool_disappears(bare):
    assert surface.released("mcp") - set(surface.mcp_tools(bare)) == set()


def json_keys(project):
    ids = unpack(project)
    lock = Workspace(project.ws).control.strategist_lock()
    assert lock.own()  # So the server only shows the tasks, and runs none.
    with closing(project):
        keys = set(surface.json_keys(project, Server(project).start(), ids))
    lock.release()
    return keys


def test_no_json_key_disappears(bare):
    assert surface.released("json") - json_keys(bare) == set()
