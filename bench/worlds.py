"""What a world costs: with a PostgreSQL database of 100 MB, and with no database.

A dev server's session is connected to the user's database. The run's first world also takes the
template, so it has a row of its own. The bare copy is made through psql, as ours is.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from unittest.mock import patch

from bench.harness import Figure, in_turns, ms, scratch, timed
from layered import secrets
from layered.worlds import ending
from layered.worlds.world import World
from tests.support import databases
from tests.support.project import Project

MOST_S = 0.010
ROWS = "CREATE TABLE rows AS SELECT repeat(md5(n::text), 30) FROM generate_series(1, 95000) n"


def _world_s(project: Project) -> float:
    worlds = []

    def make() -> None:
        worlds.append(World(project.root, "run", [], replaces_files=True))
        worlds[0].write_files(project.root, project.root)

    took = timed(make)
    assert not worlds[0].withheld, worlds[0].withheld
    worlds[0].end()
    return took


def _unlisted_s(project: Project) -> float:
    """A world for which git must list the env files again."""
    secrets._listed.cache_clear()
    return _world_s(project)


def _bare_s(server: databases.Postgres) -> float:
    took = timed(lambda: server.sql("CREATE DATABASE bare TEMPLATE original"))
    server.sql("DROP DATABASE bare")
    return took


def _with_a_database() -> Iterator[Figure]:
    with closing(databases.Postgres()) as server, scratch() as project:
        databases.use(project, server)
        server.sql(ROWS, "shop")
        server.sql("CREATE DATABASE original TEMPLATE shop")
        (size,) = server.sql("SELECT pg_database_size('shop') / 1000000")
        with (
            patch.dict(os.environ, project.env, clear=True),
            subprocess.Popen(server.client("shop"), stdin=subprocess.PIPE),
        ):
            first = _world_s(project)
            ours, bare = in_turns(partial(_world_s, project), partial(_bare_s, server), rounds=9)
            ending.sweep()
    against = f"CREATE DATABASE … TEMPLATE, {ms(bare)}"
    yield Figure(f"A world with a database of {size} MB", ms(ours), against, ours / bare, 2)
    yield Figure("The run's first such world", ms(first), against, first / bare, 2)


def measure() -> Iterator[Figure]:
    yield from _with_a_database()
    with scratch() as project, patch.dict(os.environ, project.env, clear=True):
        first, later = in_turns(
            partial(_unlisted_s, project), partial(_world_s, project), rounds=51
        )
    yield Figure("A world with no database", ms(later), ms(MOST_S), later / MOST_S, 1)
    yield Figure("One that lists the env files first", ms(first), ms(MOST_S), first / MOST_S, 1)
