"""Copies and drops databases, with their own tools. The user's database is only ever read."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from reflink_copy import reflink_or_copy

from layered.contracts.markdown.text import shorten
from layered.messages import _
from layered.worlds.services import Database

USUAL_PORTS = {"postgres": "5432", "mysql": "3306"}
_PSQL = "-X", "-q", "-A", "-t", "-v", "ON_ERROR_STOP=1"


class CannotCopy(Exception):
    """The argument says why."""


def _run(
    database: Database, programs: str, *arguments: str, **streams: IO[bytes] | int | None
) -> str:
    if not (program := next(filter(None, map(shutil.which, programs.split())), None)):
        raise CannotCopy(_("{program} was not found", program=programs.split()[0]))
    given = {"host": database.host, "port": database.port, "user": database.user}
    if database.kind == "postgres":
        variables = {"PGPASSWORD": database.password, "PGCONNECT_TIMEOUT": "10"}
        variables |= {f"PG{name.upper()}": text for name, text in given.items()}
        options = ["-w"]
    else:
        variables = {"MYSQL_PWD": database.password}
        options = [f"--{name}={text}" for name, text in given.items() if text]
        options += ["--protocol=tcp"] if database.port else []
    done = subprocess.run(
        [program, *options, *arguments],
        env={**os.environ, **{name: text for name, text in variables.items() if text}},
        stdin=streams.get("stdin", subprocess.DEVNULL),
        stdout=streams.get("stdout", subprocess.PIPE),
        stderr=subprocess.PIPE,
    )
    if done.returncode:
        raise CannotCopy(shorten(done.stderr.decode(errors="replace"), 300))
    return (done.stdout or b"").decode(errors="replace").strip()


def _sql(database: Database, statement: str) -> str:
    if database.kind == "postgres":
        return _run(database, "psql", *_PSQL, "-d", "postgres", "-c", statement)
    return _run(database, "mariadb mysql", "-N", "-B", "-e", statement)


def with_its_kind(database: Database) -> Database:
    """Where the variables do not say which server it is, the one that answers."""
    *others, last = (replace(database, kind=kind) for kind in database.kind.split())
    for one in others:
        with suppress(CannotCopy):
            _sql(one, "SELECT 1")
            return one
    return last


def take_template(users: Database, name: str, file: Path) -> None:
    """Keep the user's database as it is now: as the database `name`, or else in `file`."""
    if users.kind == "sqlite":
        _copy_sqlite(Path(users.name), file)
    elif users.kind == "mysql":
        with file.open("wb") as dump:
            if users.name in _sql(users, "SHOW DATABASES").split("\n"):
                options = "--single-transaction", "--routines", "--no-tablespaces"
                _run(users, "mariadb-dump mysqldump", *options, users.name, stdout=dump)
    else:
        _copy_postgres(users, name, file)


def _copy_sqlite(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(target)) as copy:
            if source.is_file():
                with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as users:
                    users.backup(copy)
    except sqlite3.Error as error:
        raise CannotCopy(str(error)) from None


def _copy_postgres(users: Database, name: str, file: Path) -> None:
    """A template is quick and keeps all extensions, but nobody may be connected to it."""
    literal = users.name.replace("'", "''")
    is_free = _sql(
        users,
        "SELECT pg_has_role(datdba, 'USAGE') AND NOT EXISTS (SELECT FROM pg_stat_activity a "
        f"WHERE a.datid = d.oid) FROM pg_database d WHERE datname = '{literal}'",
    )
    if is_free == "t":
        quoted = users.name.replace('"', '""')
        _sql(users, f'CREATE DATABASE {name} TEMPLATE "{quoted}"')
        return
    _sql(users, f"CREATE DATABASE {name}" + " TEMPLATE template0" * bool(is_free))
    if is_free:  # Otherwise there is no such database yet.
        _run(users, "pg_dump", "--no-owner", "--no-acl", "-f", str(file), "-d", users.name)
        _run(users, "psql", *_PSQL, "--single-transaction", "-d", name, "-f", str(file))
        file.unlink()


def make(ours: Database, template: str, file: Path) -> None:
    """Make a world's database from what `take_template` kept."""
    if ours.kind == "sqlite":
        reflink_or_copy(file, ours.name)
    elif ours.kind == "postgres":
        _sql(ours, f"CREATE DATABASE {ours.name} TEMPLATE {template}")
    else:
        _sql(ours, f"CREATE DATABASE {ours.name}")
        with file.open("rb") as dump:
            _run(ours, "mariadb mysql", ours.name, stdin=dump)


def drop(ours: Database) -> None:
    """Drop a database of ours, and those that test runners have named after it."""
    if ours.kind == "sqlite":
        return  # It goes with its world's folder.
    is_postgres = ours.kind == "postgres"
    listing = "SELECT datname FROM pg_database" if is_postgres else "SHOW DATABASES"
    for name in (name for name in _sql(ours, listing).split("\n") if ours.name in name):
        statement = f'"{name}" WITH (FORCE)' if is_postgres else f"`{name}`"
        _sql(ours, f"DROP DATABASE IF EXISTS {statement}")
