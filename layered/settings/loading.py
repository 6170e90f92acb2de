"""Reads layered.toml. An unknown key is an error, since it may be a typo."""

import re
import unicodedata
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from layered.contracts.encoding import decode
from layered.contracts.units import PATTERN_FIX, pattern_problem, seconds
from layered.errors import InvalidError, LayeredError, closest
from layered.messages import _
from layered.settings.schema import (
    ACP_PROGRAMS,
    FORMAT,
    HOST,
    KNOWN_PROGRAMS,
    AgentKind,
    AgentSettings,
    Budget,
    ChecksSettings,
    ClusterSettings,
    Duration,
    NotifierSettings,
    ProgressSettings,
    SandboxSettings,
    Settings,
    WorktreeSettings,
)

_CHOICES = {"on_degraded", "language", "kind", "permissions"}
S = TypeVar("S", bound=Struct)
_TABLES: dict[str, type[Struct]] = {
    "progress": ProgressSettings,
    "budget": Budget,
    "checks": ChecksSettings,
    "worktree": WorktreeSettings,
    "sandbox": SandboxSettings,
    "cluster": ClusterSettings,
}
_AGENT_KEYS = ("agent", "reviewer", "planner", "fallback")


class _Mistake(Exception):
    def __init__(self, keys: list[str], problem: str, fix: str) -> None:
        self.keys = keys
        self.problem = problem
        self.fix = fix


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
        fix = (
            _("replace {odd!r} with its plain form", odd=odd[0])
            if odd
            else _('write key = "value"')
        )
        problem = _("this is not valid TOML: {error}", error=str(error).partition(" (at ")[0])
        raise LayeredError(problem, fix=fix, where=f"{path}:{line}") from error
    except _Mistake as mistake:
        where = f"{path}:{_line_of(text, mistake.keys)}"
        raise LayeredError(mistake.problem, fix=mistake.fix, where=where) from None


def _convert(values: dict[str, Any]) -> Settings:
    if isinstance(found := values.get("format"), int) and found > FORMAT:
        problem = _(
            "this workspace has format {found}, and this version reads format {format}",
            found=found,
            format=FORMAT,
        )
        raise _Mistake(["format"], problem, _("upgrade layered"))
    parts = {key: _subtable(values, [key]) for key in ("agents", "notify", *_TABLES)}
    settings = _table({key: values[key] for key in values if key not in parts}, Settings, [])
    if isinstance(setup := parts["worktree"].get("setup"), str):
        parts["worktree"]["setup"] = [setup]
    tables = {key: _table(parts[key], kind, [key]) for key, kind in _TABLES.items()}
    agents = {
        name: _agent(name, _subtable(parts["agents"], ["agents", name])) for name in parts["agents"]
    }
    notifiers = {
        name: _notifier(name, _subtable(parts["notify"], ["notify", name]))
        for name in parts["notify"]
    }
    settings = replace(settings, agents=agents, notify=notifiers, **tables)
    for pattern in settings.worktree.copy:
        if not pattern.strip("./") or pattern.startswith("/") or ".." in pattern.split("/"):
            raise _Mistake(
                ["worktree", "copy"],
                _("{pattern!r} is not inside the project", pattern=pattern),
                _('write a path such as ".env"'),
            )
    _check_network(settings)
    for key in "write", "hide", "read":
        for name in getattr(settings.sandbox, key):
            is_variable = key != "write" and re.fullmatch(r"\$[\w*]+", name)
            if not is_variable and (not name.strip() or re.search(r"[$*\0]|^~[^/]", name)):
                fix = _('write a path with no variable or pattern, such as "~/.config/tool"')
                raise _Mistake(["sandbox", key], _("{name!r} is not a path", name=name), fix)
    if settings.cluster.lost_after < 3:
        raise _Mistake(
            ["cluster", "lost_after"], _("lost_after is too short"), _('write "3s" or more')
        )
    if bool(settings.cluster.cert) != bool(settings.cluster.key):
        raise _Mistake(["cluster"], _("cert and key go together"), _("set both, or neither"))
    for problem in filter(None, map(pattern_problem, settings.protect)):
        raise _Mistake(["protect"], problem, _(PATTERN_FIX))
    for pattern in settings.checks.tests:
        if flaw := pattern_problem(pattern.removeprefix("!")):
            raise _Mistake(["checks", "tests"], flaw, _(PATTERN_FIX))
    for pattern in settings.checks.junit:
        if (
            not pattern.strip("./")
            or pattern.startswith("/")
            or re.search(r"[^/]\*\*|\*\*[^/]", pattern)
        ):
            fix = _('write a path in the project, such as "build/test-results/**/*.xml"')
            raise _Mistake(
                ["checks", "junit"], _("{pattern!r} cannot name a report", pattern=pattern), fix
            )
    named = [(key, getattr(settings, key)) for key in _AGENT_KEYS if getattr(settings, key)]
    named += [("aliases", name) for name in settings.aliases.values()]
    named += [("escalate", name) for name in settings.escalate]
    for key, name in [*named, *(("panel", name) for name in settings.panel)]:
        try:
            settings = settings.with_agents([name])
        except LayeredError as error:
            raise _Mistake([key], error.problem, error.fix) from None
    return settings


def _check_network(settings: Settings) -> None:
    if settings.sandbox.hosts is None:
        return
    for name in settings.sandbox.hosts:
        lacks_a_port = name in ("localhost", "127.0.0.1")
        if name not in ("model", "packages") and (lacks_a_port or not HOST.fullmatch(name)):
            fix = _(
                'write "model", "packages", or a host such as "example.com" or "127.0.0.1:5432"'
            )
            raise _Mistake(["sandbox", "network"], _("{name!r} is not a host", name=name), fix)
    for name, agent in settings.agents.items():
        if agent.is_local and agent.permissions != "sandbox":
            problem = _("`network` is set, and {name} is outside the sandbox", name=name)
            raise _Mistake(["agents", name], problem, _('set `permissions = "sandbox"` for it'))


def _subtable(values: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    table = values.get(keys[-1], {})
    name = ".".join(keys)
    if not isinstance(table, dict):
        raise _Mistake(
            keys,
            _("{name} is not a table", name=name),
            _("write [{name}] above its keys", name=name),
        )
    if isinstance(table.get("command"), str):
        fix = _('write it as a list: command = ["python", "agent.py"]')
        raise _Mistake([*keys, "command"], _("command is one string"), fix)
    return table


def _agent(name: str, table: dict[str, Any]) -> AgentSettings:
    keys = ["agents", name]
    table = {"base_url" if key == "url" else key: value for key, value in table.items()}
    if name in KNOWN_PROGRAMS:
        table = {"kind": name, **table}
    elif name in ACP_PROGRAMS and table.get("kind", "acp") == "acp":
        table = {"kind": "acp", "command": ACP_PROGRAMS[name], **table}
    agent = _table(table, AgentSettings, keys)
    if agent.kind in ("command", "acp") and not agent.command:
        raise _Mistake(
            keys, _("the agent {name!r} has no command", name=name), _('add command = ["program"]')
        )
    if agent.kind == "remote" and not agent.base_url:
        raise _Mistake(
            keys,
            _("the agent {name!r} has no address", name=name),
            _('add base_url = "http://HOST:4400"'),
        )
    if agent.kind == "openai" and not agent.model:
        raise _Mistake(
            keys, _("the agent {name!r} has no model", name=name), _('add model = "NAME"')
        )
    return agent


def _notifier(name: str, table: dict[str, Any]) -> NotifierSettings:
    keys = ["notify", name]
    notifier = _table({"kind": name, **table}, NotifierSettings, keys)
    if notifier.kind == "webhook" and not notifier.url.startswith(("http://", "https://")):
        raise _Mistake(
            keys, _("the webhook {name!r} has no URL", name=name), _('add url = "https://…"')
        )
    if notifier.kind == "apprise" and "://" not in notifier.url and "$" not in notifier.url:
        raise _Mistake(
            keys, _("the notifier {name!r} has no URL", name=name), _('add url = "ntfy://TOPIC"')
        )
    if notifier.kind in ("zhi", "command") and not notifier.command:
        raise _Mistake(
            keys,
            _("the notifier {name!r} has no command", name=name),
            _('add command = ["program"]'),
        )
    return notifier


def _table(values: dict[str, Any], kind: type[S], keys: list[str]) -> S:
    for key in _CHOICES & values.keys():
        if isinstance(values[key], str):
            values[key] = unicodedata.normalize("NFKC", values[key]).strip().lower()
    try:
        return msgspec.convert(values, kind, strict=False, dec_hook=_duration)
    except msgspec.ValidationError as error:
        problem, __, path = str(error).partition(" - at `$.")
    keys = keys + re.findall(r"[A-Za-z_]\w*", path)
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    if unknown := re.search(r"unknown field `(.*)`", problem):
        name = unknown[1]
        fix = _("delete it; docs/settings.md lists the keys")
        if keys and name in Settings.__struct_fields__:
            fix = _("move it above the first [table]")
        elif meant := closest(name, list(fields)):
            fix = _("write {meant!r}", meant=meant)
        raise _Mistake([*keys, name], _("unknown key {name!r}", name=name), fix)
    if "required field `kind`" in problem:
        raise _Mistake(
            keys,
            _("the agent has no kind"),
            _("add one of {agentkind} as `kind`", agentkind=get_args(AgentKind)),
        )
    choices = get_args(fields.get(keys[-1]))
    choices = get_args(choices[0]) if choices and get_args(choices[0]) else choices
    fix = _("see docs/settings.md")
    if "enum" in problem:
        fix = _("write one of {names}", names=", ".join(map(repr, choices)))
    elif "duration" in problem:
        fix = _('give it a unit, in quotes: "90s", "30m" or "2h"')
    elif "`int`" in problem:
        fix = _("write a whole number, 1 or more, with no unit")
    elif "array" in problem:
        fix = _('write a list: ["a", "b"]')
    raise _Mistake(keys, f"{'.'.join(keys)}: {problem[0].lower()}{problem[1:]}", fix)


def _duration(kind: type, value: object) -> Duration:
    found = seconds(value) if isinstance(value, str) else None
    if found is None:
        raise ValueError(_("{value!r} is not a duration", value=value))
    return Duration(found)


def _line_of(text: str, keys: list[str]) -> int:
    """The line that comes closest to defining `keys`: tomllib keeps no positions."""
    best = (0, -1)
    table = []
    for number, line in enumerate(text.split("\n"), 1):
        head = line.partition("=")[0].partition("#")[0]
        names = [name.strip(" \t\"'[]") for name in head.split(".")]
        if line.lstrip().startswith("["):
            table = names
            names = []
        path = [*table, *names]
        if path == keys[: len(path)] or keys == path[: len(keys)]:
            best = max(best, (min(len(path), len(keys)), -number))
    return -best[1]
