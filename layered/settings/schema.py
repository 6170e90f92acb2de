"""layered.toml. Every key has a default, and an unknown one is an error: it may be a typo."""

import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Meta, Struct

from layered.contracts.encoding import decode
from layered.contracts.models import Language
from layered.contracts.units import PATTERN_FIX, pattern_problem, seconds
from layered.errors import InvalidError, LayeredError, closest
from layered.state.lines import FORMAT

NAME = "layered.toml"
AgentKind = Literal["claude", "codex", "gemini", "acp", "openai", "remote", "command"]
KNOWN_PROGRAMS: tuple[AgentKind, ...] = ("claude", "codex", "gemini")
_PERSPECTIVES = {"codex": "backend", "gemini": "frontend"}
_CHOICES = {"on_degraded", "language", "kind", "permissions"}


class Duration(float):
    """Seconds, written as `90s`, `30m` or `2h`."""


class AgentSettings(Struct, forbid_unknown_fields=True):
    kind: AgentKind
    command: list[str] = []
    model: str | None = None
    env: dict[str, str] = {}
    base_url: str = ""
    api_key_env: str = ""
    agent: str | None = None  # The rest are for a remote agent. This is the server's name for it.
    auto_approve: bool = False
    http_timeout: Duration = Duration(300)
    sse_timeout: Duration = Duration(600)
    perspective: str = ""
    permissions: Literal["ask", "allow", "deny"] = "ask"

    @property
    def program(self) -> str:
        return (self.command or [self.kind])[0]


class ProgressSettings(Struct, forbid_unknown_fields=True):
    progress_callback: bool = True
    progress_interval: Annotated[int, Meta(ge=1)] = 30_000  # Milliseconds.
    warning_threshold: Annotated[int, Meta(ge=1)] = 45_000
    show_reasoning: bool = False
    debug: bool = False


class NotifierSettings(Struct, forbid_unknown_fields=True):
    kind: Literal["zhi", "webhook", "command"]
    command: list[str] = []
    url: str = ""
    headers: dict[str, str] = {}
    progress: bool = True  # Otherwise only requests, and how tasks end.


class Budget(Struct, forbid_unknown_fields=True):
    usd: Annotated[float, Meta(ge=0)] | None = None
    calls: Annotated[int, Meta(ge=0)] | None = None
    tasks: Annotated[int, Meta(ge=0)] | None = None
    time: Duration | None = None


class ChecksSettings(Struct, forbid_unknown_fields=True):
    final: list[str] = []


class WorktreeSettings(Struct, forbid_unknown_fields=True):
    setup: list[str] = []
    copy: list[str] = []


class ClusterSettings(Struct, forbid_unknown_fields=True):
    namespace: str = "default"
    tls: bool = False  # A certificate or an API key turns it on too.
    ca: str = ""
    cert: str = ""
    key: str = ""
    api_key_env: str = "TEMPORAL_API_KEY"
    remote: str = "origin"
    lost_after: Duration = Duration(60)


class Settings(Struct, forbid_unknown_fields=True):
    format: int = FORMAT
    language: Language | None = None
    project: str | None = None
    agent: str | None = None
    reviewer: str | None = None
    planner: str | None = None
    fallback: str | None = None
    commit: bool = False
    attempts: Annotated[int, Meta(ge=1)] = 3
    timeout: Duration = Duration(1800)
    check_timeout: Duration = Duration(600)
    start_timeout: Duration = Duration(12)
    park_after: Duration = Duration(300)
    rest: Duration = Duration(2)
    allow_commands: list[str] = []
    protect: list[str] = []
    panel: list[str] = []
    max_rounds: Annotated[int, Meta(ge=1)] = 5
    on_degraded: Literal["ask", "accept", "fail"] = "ask"
    budget: Budget = msgspec.field(default_factory=Budget)
    checks: ChecksSettings = msgspec.field(default_factory=ChecksSettings)
    worktree: WorktreeSettings = msgspec.field(default_factory=WorktreeSettings)
    progress: ProgressSettings = msgspec.field(default_factory=ProgressSettings)
    cluster: ClusterSettings = msgspec.field(default_factory=ClusterSettings)
    agents: dict[str, AgentSettings] = {}
    aliases: dict[str, str] = {}
    notify: dict[str, NotifierSettings] = {}

    @property
    def default_agent(self) -> str | None:
        return self.agent or next((n for n, a in self.agents.items() if a.kind != "openai"), None)

    def grant(self, commands: list[str], *, unattended: bool) -> None:
        """What the guardian said at the start of this run."""
        self.allow_commands += commands
        for agent in self.agents.values():
            if unattended and agent.permissions == "ask":
                agent.permissions = "deny"

    def name_agent(self, name: str) -> None:
        """Naming one of the known CLIs is all the set-up that it needs."""
        if name in KNOWN_PROGRAMS:
            self.agents.setdefault(name, AgentSettings(name))
        self.find_agent(name)

    def perspective_of(self, name: str) -> str:
        agent = self.find_agent(name)
        return agent.perspective or _PERSPECTIVES.get(agent.kind) or _PERSPECTIVES.get(name, "")

    def find_agent(self, name: str | None) -> AgentSettings:
        if name in self.agents:
            return self.agents[name]
        if name is None:
            fix = f'add two lines to {NAME}: [agents.claude] and kind = "claude" (or codex, gemini)'
            raise LayeredError("no agent is set up", fix=fix)
        known = f"name one of {', '.join(self.agents)}, or " if self.agents else ""
        fix = f"{known}add [agents.{name}] to {NAME}"
        raise LayeredError(f"the agent {name!r} is not in the settings", fix=fix)


S = TypeVar("S", bound=Struct)
_TABLES: dict[str, type[Struct]] = {
    "progress": ProgressSettings,
    "budget": Budget,
    "checks": ChecksSettings,
    "worktree": WorktreeSettings,
    "cluster": ClusterSettings,
}
_AGENT_KEYS = ("agent", "reviewer", "planner", "fallback")


class _Mistake(Exception):
    def __init__(self, keys: list[str], problem: str, fix: str) -> None:
        self.keys, self.problem, self.fix = keys, problem, fix


def load(data: bytes, path: Path) -> Settings:
    import tomllib

    try:
        text = decode(data).text.replace("\r\n", "\n").replace("\r", "\n")
    except InvalidError as error:
        raise LayeredError(error.problem, fix=error.fix, where=f"{path}:1") from error
    try:
        return _convert(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        found = re.search(r"\(at line (\d+)", str(error))
        line = int(found[1]) if found else text.rstrip().count("\n") + 1
        odd = re.findall("[“”‘’＝，［］\u3000\xa0]", text.split("\n")[line - 1])
        fix = f"replace {odd[0]!r} with its plain form" if odd else 'write key = "value"'
        problem = f"this is not valid TOML: {str(error).partition(' (at ')[0]}"
        raise LayeredError(problem, fix=fix, where=f"{path}:{line}") from error
    except _Mistake as mistake:
        where = f"{path}:{_line_of(text, mistake.keys)}"
        raise LayeredError(mistake.problem, fix=mistake.fix, where=where) from None


def _convert(values: dict[str, Any]) -> Settings:
    if isinstance(found := values.get("format"), int) and found > FORMAT:
        problem = f"this workspace has format {found}, and this version reads format {FORMAT}"
        raise _Mistake(["format"], problem, "upgrade layered")
    parts = {key: _subtable(values, [key]) for key in ("agents", "notify", *_TABLES)}
    settings = _table({key: values[key] for key in values if key not in parts}, Settings, [])
    if isinstance(setup := parts["worktree"].get("setup"), str):
        parts["worktree"]["setup"] = [setup]
    for key, kind in _TABLES.items():
        setattr(settings, key, _table(parts[key], kind, [key]))
    for name in parts["agents"]:
        settings.agents[name] = _agent(name, _subtable(parts["agents"], ["agents", name]))
    for name in parts["notify"]:
        settings.notify[name] = _notifier(name, _subtable(parts["notify"], ["notify", name]))
    for pattern in settings.worktree.copy:
        if not pattern.strip("./") or pattern.startswith("/") or ".." in pattern.split("/"):
            raise _Mistake(
                ["worktree", "copy"],
                f"{pattern!r} is not inside the project",
                'write a path such as ".env"',
            )
    if settings.cluster.lost_after < 3:
        raise _Mistake(["cluster", "lost_after"], "lost_after is too short", 'write "3s" or more')
    if bool(settings.cluster.cert) != bool(settings.cluster.key):
        raise _Mistake(["cluster"], "cert and key go together", "set both, or neither")
    for problem in filter(None, map(pattern_problem, settings.protect)):
        raise _Mistake(["protect"], problem, PATTERN_FIX)
    named = [(key, getattr(settings, key)) for key in _AGENT_KEYS if getattr(settings, key)]
    named += [("aliases", name) for name in settings.aliases.values()]
    for key, name in [*named, *(("panel", name) for name in settings.panel)]:
        try:
            settings.name_agent(name)
        except LayeredError as error:
            raise _Mistake([key], error.problem, error.fix) from None
    return settings


def _subtable(values: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    table, name = values.get(keys[-1], {}), ".".join(keys)
    if not isinstance(table, dict):
        raise _Mistake(keys, f"{name} is not a table", f"write [{name}] above its keys")
    if isinstance(table.get("command"), str):
        fix = 'write it as a list: command = ["python", "agent.py"]'
        raise _Mistake([*keys, "command"], "command is one string", fix)
    return table


def _agent(name: str, table: dict[str, Any]) -> AgentSettings:
    keys = ["agents", name]
    table = {"base_url" if key == "url" else key: value for key, value in table.items()}
    agent = _table(
        {"kind": name, **table} if name in KNOWN_PROGRAMS else table, AgentSettings, keys
    )
    if agent.kind in ("command", "acp") and not agent.command:
        raise _Mistake(keys, f"the agent {name!r} has no command", 'add command = ["program"]')
    if agent.kind == "remote" and not agent.base_url:
        raise _Mistake(
            keys, f"the agent {name!r} has no address", 'add base_url = "http://HOST:4400"'
        )
    if agent.kind == "openai" and not agent.model:
        raise _Mistake(keys, f"the agent {name!r} has no model", 'add model = "NAME"')
    return agent


def _notifier(name: str, table: dict[str, Any]) -> NotifierSettings:
    keys = ["notify", name]
    notifier = _table({"kind": name, **table}, NotifierSettings, keys)
    if notifier.kind == "webhook" and not notifier.url.startswith(("http://", "https://")):
        raise _Mistake(keys, f"the webhook {name!r} has no URL", 'add url = "https://…"')
    if notifier.kind != "webhook" and not notifier.command:
        raise _Mistake(keys, f"the notifier {name!r} has no command", 'add command = ["program"]')
    return notifier


def _table(values: dict[str, Any], kind: type[S], keys: list[str]) -> S:
    for key in _CHOICES & values.keys():
        if isinstance(values[key], str):
            values[key] = unicodedata.normalize("NFKC", values[key]).strip().lower()
    try:
        return msgspec.convert(values, kind, strict=False, dec_hook=_duration)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
    keys = keys + re.findall(r"[A-Za-z_]\w*", path)
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    if unknown := re.search(r"unknown field `(.*)`", problem):
        name = unknown[1]
        fix = "delete it; docs/settings.md lists the keys"
        if keys and name in Settings.__struct_fields__:
            fix = "move it above the first [table]"
        elif meant := closest(name, list(fields)):
            fix = f"write {meant!r}"
        raise _Mistake([*keys, name], f"unknown key {name!r}", fix)
    if "required field `kind`" in problem:
        raise _Mistake(keys, "the agent has no kind", f"add one of {get_args(AgentKind)} as `kind`")
    choices = get_args(fields.get(keys[-1]))
    choices = get_args(choices[0]) if choices and get_args(choices[0]) else choices
    fix = "see docs/settings.md"
    if "enum" in problem:
        fix = f"write one of {', '.join(map(repr, choices))}"
    elif "duration" in problem:
        fix = 'give it a unit, in quotes: "90s", "30m" or "2h"'
    elif "`int`" in problem:
        fix = "write a whole number, 1 or more, with no unit"
    elif "array" in problem:
        fix = 'write a list: ["a", "b"]'
    raise _Mistake(keys, f"{'.'.join(keys)}: {problem[0].lower()}{problem[1:]}", fix)


def _duration(kind: type, value: object) -> Duration:
    found = seconds(value) if isinstance(value, str) else None
    if found is None:
        raise ValueError(f"{value!r} is not a duration")
    return Duration(found)


def _line_of(text: str, keys: list[str]) -> int:
    """The line that comes closest to defining `keys`: tomllib keeps no positions."""
    best, table = (0, -1), []
    for number, line in enumerate(text.split("\n"), 1):
        head = line.partition("=")[0].partition("#")[0]
        names = [name.strip(" \t\"'[]") for name in head.split(".")]
        if line.lstrip().startswith("["):
            table, names = names, []
        path = [*table, *names]
        if path == keys[: len(path)] or keys == path[: len(keys)]:
            best = max(best, (min(len(path), len(keys)), -number))
    return -best[1]
