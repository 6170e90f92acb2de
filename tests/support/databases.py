"""Real PostgreSQL and MariaDB servers on loopback, and SQLite, each with a user's database."""

import os
import pwd
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.project import wait_for
from tests.support.real_clis import require

SEED = "CREATE TABLE notes (text varchar(20)); INSERT INTO notes VALUES ('mine');"


class _Server:
    """The role `app`, with the password `pass-word-1`, may create databases."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="database-"))
        self._as = {"cwd": self.folder}
        if os.getuid() == 0:  # Neither server runs as root.
            os.chown(self.folder, pwd.getpwnam("nobody").pw_uid, -1)
            self._as["user"] = "nobody"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(self._making(), check=True, **quiet, **self._as)
        self._process = subprocess.Popen(self._serving(), **quiet, **self._as)
        wait_for(lambda: not self._run("SELECT 1").returncode, 60)
        self.sql(self.role)

    def _run(self, statement, database=None):
        return subprocess.run(
            self.client(database), input=statement, capture_output=True, text=True
        )

    def sql(self, statement, database=None):
        done = self._run(statement, database)
        assert not done.returncode, done.stderr
        return done.stdout.split()

    def url(self, name="shop"):
        return f"{self.scheme}://app:pass-word-1@127.0.0.1:{self.port}/{name}"

    def close(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait(60)
        shutil.rmtree(self.folder)


class Postgres(_Server):
    scheme, stop_signal = "postgresql", 2
    role = "CREATE ROLE app LOGIN CREATEDB PASSWORD 'pass-word-1'"

    def __init__(self):
        found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        initdb = require(next(filter(None, found), None), "PostgreSQL is not installed")
        self.bin = Path(initdb).resolve().parent
        self.programs = [self.bin / "psql", self.bin / "pg_dump"]
        super().__init__()

    def _making(self):
        return [self.bin / "initdb", "-N", "-U", "admin", "--auth-host=password", "data"]

    def _serving(self):
        return [self.bin / "postgres", "-D", "data", "-F", "-p", str(self.port), "-k", self.folder]

    def client(self, database=None):
        place = "-h", self.folder, "-p", str(self.port), "-U", "app" if database else "admin"
        return [self.bin / "psql", "-XqAt", "-vON_ERROR_STOP=1", *place, database or "postgres"]

    def reset(self):
        self.sql("DROP DATABASE IF EXISTS shop WITH (FORCE); CREATE DATABASE shop OWNER app")
        self.sql(SEED, "shop")

    def names(self):
        return set(self.sql("SELECT datname FROM pg_database"))


class MariaDB(_Server):
    scheme, stop_signal = "mysql", 15
    role = (
        "CREATE USER app@'127.0.0.1' IDENTIFIED BY 'pass-word-1';"
        "GRANT ALL ON *.* TO app@'127.0.0.1'"
    )

    def __init__(self):
        server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
        self._server = require(server, "MariaDB is not installed")
        self.programs = [Path(shutil.which(name)) for name in ("mariadb", "mariadb-dump")]
        super().__init__()

    def _options(self):
        return "--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=4M"

    def _making(self):
        method = "--auth-root-authentication-method=normal"
        return ["mariadb-install-db", *self._options(), method, "--skip-test-db"]

    def _serving(self):
        place = f"--port={self.port}", "--bind-address=127.0.0.1", f"--socket={self.folder}/s"
        return [self._server, *self._options(), *place, "--skip-name-resolve"]

    def client(self, database=None):
        place = f"--socket={self.folder}/s", "-uroot", *filter(None, [database])
        return ["mariadb", "--no-defaults", "-NB", *place]

    def reset(self):
        self.sql("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop")
        self.sql(SEED, "shop")

    def names(self):
        return set(self.sql("SHOW DATABASES"))


class SQLite:
    programs = ()

    def __init__(self, folder):
        self.path = folder / "shop.db"

    def url(self):
        return "sqlite:///shop.db"

    def client(self, database):
        return ["cat"]

    def reset(self):
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(SEED)

    def sql(self, statement, database):
        with closing(sqlite3.connect(self.path)) as opened:
            return [row[0] for row in opened.execute(statement)]

    def names(self):
        return {path.name for path in self.path.parents[1].rglob("lw*_*.db")}


# An application that reads `.env` as python-dotenv does with `override`: the file wins.
SQL_SCRIPT = """\
import os, sqlite3, subprocess, sys
from urllib.parse import urlsplit
from dotenv import load_dotenv

load_dotenv(".env", override=True)
url, statement = os.environ["DATABASE_URL"], sys.argv[1]
parts = urlsplit(url)
if parts.scheme == "sqlite":
    with sqlite3.connect(url.removeprefix("sqlite:///")) as database:
        print(*(row[0] for row in database.execute(statement)), sep="\\n")
    sys.exit()
argv = ["psql", "-XqAt", url, "-c", statement]
if parts.scheme == "mysql":
    place = f"-h{parts.hostname}", f"-P{parts.port}", f"-u{parts.username}", f"-p{parts.password}"
    argv = ["mariadb", "-NB", *place, parts.path[1:], "-e", statement]
sys.exit(subprocess.run(argv).returncode)
"""


def use(project, database, url=None):
    """Make the project an application of `database`. `python sql.py STATEMENT` runs there."""
    database.reset()
    for program in database.programs:
        (project.bin / program.name).symlink_to(program)
    project.write("sql.py", SQL_SCRIPT)
    project.write(".gitignore", ".env*\nshop.db\n")
    project.write(".env", f"DATABASE_URL={url or database.url()}\nPORT=3000\n")
    project.commit()
