"""Opens a world: copies of the project's databases, a block of ports, and a name."""

import json
import os
import re
import socket
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from layered.errors import SetupError
from layered.git.index import Index
from layered.messages import _
from layered.secrets import env_files, variables_in
from layered.system.disk import digest
from layered.system.locks import Lock
from layered.worlds import databases, env_lines
from layered.worlds.ending import Belongings, held_for_the_run, worlds_disk
from layered.worlds.services import NOWHERE, Database, Service, services_in

_PORTS = range(20_000, 30_000, 10)
_USUAL_SOCKETS = ["/run/postgresql", "/run/mysqld"]
_IS_A_SAMPLE = re.compile(r"example|sample|template|dist|defaults?$")
Found = list[tuple[Path | None, Service]]  # Each with its env file, unless it is the environment's.


def services_of(repository: Path) -> Found:
    """The environment comes first, and `.env` before the files beside it."""
    found: Found = [(None, one) for one in services_in(os.environ, {}, [repository])]
    for path in sorted(env_files(repository, tracked_too=True)):
        if not _IS_A_SAMPLE.search(path.name):
            around = {**variables_in(path.with_name(".env")), **os.environ}
            folders = [path.parent, repository]
            found += [(path, one) for one in services_in(variables_in(path), around, folders)]
    return found


def _free_ports() -> tuple[int, Lock]:
    disk = worlds_disk()
    for first in _PORTS:
        if (lock := Lock(disk, f"ports-{first}")).take():
            with suppress(OSError), ExitStack() as sockets:
                for port in range(first, first + _PORTS.step):
                    sockets.enter_context(socket.socket()).bind(("127.0.0.1", port))
                return first, lock
            lock.release()
    raise OSError(_("no block of ports is free"))


class World:
    """All that runs in one tree gets these variables, and these versions of the env files."""

    def __init__(
        self, repository: Path, run_id: str, shared: list[str], *, replaces_files: bool
    ) -> None:
        self.belongings = Belongings(f"lw{os.urandom(5).hex()}")
        port, self._ports = _free_ports()
        self._run_id = run_id
        self._copies: dict[Database, Database | str] = {}  # Or why there is none.
        self.variables = {"PORT": str(port), "LAYERED_PORT": str(port)}
        self.variables["LAYERED_WORLD"] = self.belongings.name
        self.files: dict[Path, dict[str, str]] = {}  # What changes in each env file.
        self.shown_as: dict[Path, Path] = {}  # In place, the sandbox shows a copy of each.
        self.hosts: list[str] = []  # What a closed network must let through,
        self.sockets: list[str] = []  # and what the sandbox must not hide.
        self.withheld: dict[str, str] = {}  # Why, by variable.
        needed, clashing = set[str](), set[str]()
        for path, service in services_of(repository):
            values = self._values_for(service, is_shared=service.variable in shared)
            clashing |= {n for n, text in values.items() if self.variables.get(n, text) != text}
            self.variables = values | self.variables
            if path and values and replaces_files:
                self.files[path] = self.files.get(path, {"PORT": str(port)}) | values
            else:
                needed.update(values)
        for name in clashing - needed:  # As a variable, `.env` would win over `.env.test`.
            del self.variables[name]
        in_git = (path for path in self.files if path not in env_files(repository))
        self.tracked = [str(path.relative_to(repository)) for path in in_git]

    def write_files(self, repository: Path, top: Path) -> None:
        """Rewrite the env files of a worktree, with their times. In place, write copies to show."""
        for path, values in self.files.items():
            name = str(path.relative_to(repository))
            if not (target := top / name).is_file():
                continue
            facts, lines = target.stat(), env_lines.rewritten(target.read_bytes(), values)
            if top == repository:
                self.belongings.hold()
                target = self.shown_as[path] = self.belongings.folder / f"env-{len(self.shown_as)}"
            elif name in self.tracked:
                copies = self._copies.items()  # Their names are for a line that an agent edits.
                names = [(c.name, users.name) for users, c in copies if isinstance(c, Database)]
                env_lines.note(top, name, [*lines, *names])
                Index(top).overlook([name])
            target.unlink(missing_ok=True)  # It may be a link to the user's own.
            target.write_bytes(os.fsencode("".join(new for new, __ in lines)))
            target.chmod(facts.st_mode)
            os.utime(target, ns=(facts.st_atime_ns, facts.st_mtime_ns))

    def lacks(self, output: str) -> SetupError | None:
        """The error for a command that has failed because it was not given a service."""
        if not self.withheld or NOWHERE not in output:
            return None
        reasons = "; ".join(f"{name}: {why}" for name, why in self.withheld.items())
        problem = _("the checks need a service that they are not given. {reasons}", reasons=reasons)
        fix = _(
            "name a test database on this machine, as in {name}=postgresql://localhost/test; or "
            "let agents use yours, with `shared = {names}` under [worktree]",
            name=next(iter(self.withheld)),
            names=json.dumps(list(self.withheld)),
        )
        return SetupError(problem, fix=fix)

    @property
    def has_databases(self) -> bool:
        return any(isinstance(copy, Database) for copy in self._copies.values())

    def _values_for(self, service: Service, *, is_shared: bool) -> dict[str, str]:
        users = service.database
        if not is_shared and users not in self._copies:
            self._copies[users] = self._copy_of(users)
        copy = users if is_shared else self._copies[users]
        if isinstance(copy, str):
            self.withheld[service.variable] = copy
            return dict(service.withheld)
        if port := copy.port or databases.USUAL_PORTS.get(copy.kind, "6379" * is_shared):
            self.hosts.append(f"{'127.0.0.1' if copy.is_local else copy.host}:{port}")
        if copy.is_local and copy.kind != "sqlite":
            self.sockets += [copy.host] if copy.host.startswith("/") else _USUAL_SOCKETS
        return {} if is_shared else service.named(copy.name)

    def _copy_of(self, users: Database) -> Database | str:
        if not users.is_local:
            return _("it is on another host")
        if users.kind == "other" or not users.name:
            return _("layered cannot give each tree its own")
        try:
            users = databases.with_its_kind(users)
            self.belongings.hold()
            name = f"{self.belongings.name}_{len(self._copies)}"
            if users.kind == "sqlite":
                name = str(self.belongings.folder / f"{name}{Path(users.name).suffix}")
            self.belongings.add(ours := replace(users, name=name))
            template = _template_of(users, self._run_id)
            databases.make(ours, template.name, template.folder / "template")
        except databases.CannotCopy as why:
            return _("no copy can be made: {why}", why=why)
        return ours

    def end(self) -> None:
        self.belongings.end(wait_s=1)
        self._ports.release()


def _template_of(users: Database, run_id: str) -> Belongings:
    """The user's database as it was when the run first needed it."""
    name = f"lt{digest(repr((run_id, users)).encode())[:12]}"
    template = held_for_the_run.setdefault(name, Belongings(name))
    with Lock(worlds_disk(), "template").held():
        template.hold()
        if not (template.folder / "ready").exists():
            template.add(ours := replace(users, name=name))
            databases.drop(ours)  # A process may have died halfway.
            databases.take_template(users, name, template.folder / "template")
            (template.folder / "ready").touch()
    return template
