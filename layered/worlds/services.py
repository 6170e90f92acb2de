"""Finds the project's databases and other services in variables, as a URL or in parts."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

NOWHERE = "withheld-by-layered.invalid"  # An empty address would mean the user's own default.
_KINDS = {
    "postgres": r"postgres|pgsql|^pg$|^5432$",
    "mysql": r"mysql|mariadb|^3306$",
    "sqlite": r"sqlite",
    "other": r"redis|valkey|mongo|amqp|rabbit|memcache|mssql|sqlserver|oracle|cockroach|clickhouse"
    r"|neo4j|bolt|libsql|nats|kafka",
}
_URL = re.compile(r"(jdbc:)?(?P<scheme>[a-z][\w+]*)://(?P<place>[^/?]*)(?P<path>[^?]*)")
_SQLITE = re.compile(
    r"(?P<scheme>sqlite[\w+]*:(?:///?)?|jdbc:sqlite:|file:)?(?P<path>[^?:]+)(?P<query>\?.*)?"
)
_PART = re.compile(
    r"(PG|(?:\w+?_)??(?:POSTGRES(?:QL)?|MYSQL|MARIADB|DB|DATABASE|REDIS|MONGO(?:DB)?|RABBITMQ)_)"
    r"(?:(?P<host>HOST(?:NAME)?|SERVER)|(?P<port>PORT)|(?P<user>USER(?:NAME)?)"
    r"|(?P<password>PASS(?:WORD)?)|(?P<name>DB|DATABASE|(?:DB_?)?NAME)"
    r"|(?P<kind>CONNECTION|ENGINE|DRIVER|TYPE|DIALECT|CLIENT))"
)
_LOCAL = re.compile(r"|/.*|localhost|127\.[\d.]+|::1|0\.0\.0\.0")


@dataclass(frozen=True, slots=True)
class Database:
    kind: str
    name: str  # Of SQLite, the file.
    host: str = ""
    port: str = ""
    user: str = ""
    password: str = field(default="", repr=False)

    @property
    def is_local(self) -> bool:
        return bool(_LOCAL.fullmatch(self.host))


@dataclass(frozen=True, slots=True)
class Service:
    """A database, as one place names it."""

    database: Database
    variable: str  # That holds its name, between `before` and `after`.
    before: str = ""
    after: str = ""
    withheld: Mapping[str, str] = field(default_factory=dict)  # What takes its address's place.

    def named(self, name: str) -> dict[str, str]:
        return {self.variable: f"{self.before}{name}{self.after}"}


def _kind_of(*signs: str) -> str:
    kinds = (k for sign in signs for k, words in _KINDS.items() if re.search(words, sign.lower()))
    return next(kinds, "")


def services_in(
    own: Mapping[str, str], around: Mapping[str, str], folders: list[Path]
) -> Iterator[Service]:
    """The services that `own` names. Parts that it lacks come from `around`."""
    known = {**around, **own}
    groups: dict[str, dict[str, str]] = {}
    for variable in known:
        if (part := _PART.fullmatch(variable)) and part.lastgroup:
            groups.setdefault(part[1], {})[part.lastgroup] = variable
    files = {name: _in_a_file(name, text, folders) for name, text in own.items()}
    for variable, text in own.items():
        if service := files[variable] or _in_a_url(variable, text, known):
            yield service
    for prefix, variables in groups.items():
        is_its_own = any(variables.get(part, "") in own for part in ("name", "host"))
        is_a_file = files.get(variables.get("name", ""))
        if is_its_own and not is_a_file and (service := _in_parts(prefix, variables, known)):
            yield service


def _in_a_file(variable: str, text: str, folders: list[Path]) -> Service | None:
    found = _SQLITE.fullmatch(text)
    if not found or "memory" in text:
        return None
    is_named_so = re.search(r"\.(db|sqlite3?)$", found["path"]) and re.search(
        "DB|DATABASE|SQLITE", variable
    )
    if "sqlite" not in (found["scheme"] or "") and not is_named_so:
        return None
    paths = [folder / inside / found["path"] for folder in folders for inside in ("", "prisma")]
    path = next((one for one in paths if one.is_file()), paths[0]).resolve()
    before, after = found["scheme"] or "", found["query"] or ""
    withheld = {variable: f"{before}/{NOWHERE}/database{after}"}
    return Service(Database("sqlite", str(path)), variable, before, after, withheld)


def _in_a_url(variable: str, text: str, known: Mapping[str, str]) -> Service | None:
    if not (url := _URL.match(text)) or (kind := _kind_of(url["scheme"])) in ("", "sqlite"):
        return None
    database = Database("other", "", url["place"].rpartition("@")[2])
    with suppress(ValueError):  # It may name several hosts.
        parts = urlsplit(text.removeprefix("jdbc:"))
        given = dict(parse_qsl(parts.query))
        beside = variable.removesuffix("URL")  # As Spring has its user and password.
        database = Database(
            kind,
            unquote(url["path"][1:]),
            given.get("host") or unquote(parts.hostname or ""),
            given.get("port") or str(parts.port or ""),
            unquote(parts.username or "") or given.get("user", known.get(f"{beside}USERNAME", "")),
            unquote(parts.password or "")
            or given.get("password", known.get(f"{beside}PASSWORD", "")),
        )
    withheld = {variable: f"{text[: url.start('place')]}{NOWHERE}{url['path']}"}
    return Service(database, variable, f"{text[: url.start('path')]}/", text[url.end() :], withheld)


def _in_parts(prefix: str, variables: dict[str, str], known: Mapping[str, str]) -> Service | None:
    values = {part: known[variable] for part, variable in variables.items()}
    kind = _kind_of(values.pop("kind", ""), prefix, values.get("port", ""))
    if kind == "sqlite" or values.get("name") == ":memory:" or not (kind or "host" in values):
        return None
    host = variables.get("host", f"{prefix}HOST")
    withheld = {host: NOWHERE} | {variables[p]: "withheld" for p in ("password",) if p in values}
    if "name" not in values:
        if kind != "other" and Database("", "", values.get("host", "")).is_local:
            return None  # Such parts only fill the gaps of a URL.
        return Service(Database("other", "", **values), host, withheld=withheld)
    withheld[variables["name"]] = NOWHERE
    return Service(
        Database(kind or "postgres mysql", **values), variables["name"], withheld=withheld
    )
