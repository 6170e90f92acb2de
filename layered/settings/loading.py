"""Reads layered.toml. An unknown key is an error, since it may be a typo."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec

from layered.contracts.encoding import decode
from layered.contracts.units import PATTERN_FIX, pattern_problem, seconds
from layered.errors import InvalidError, LayeredError, closest
from layered.messages import _
from layered.settings.schema import FORMAT, HOST, KNOWN_AGENTS, AgentKind, Duration, Settings


class _Mistake(Exception):
    """Its arguments are a `_Flaw`."""


_Flaw = tuple[list[str], str, str]  # The keys that lead to it, the problem and the fix.


def load(data: bytes, path: Path) -> Settings:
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
        fix = _('write key = "value"')
        if odd:
            fix = _("replace {odd!r} with its plain form", odd=odd[0])
        problem = _("this is not valid TOML: {error}", error=str(error).partition(" (at ")[0])
        raise LayeredError(problem, fix=fix, where=f"{path}:{line}") from error
    except _Mistake as mistake:
        keys, problem, fix = mistake.args
        raise LayeredError(problem, fix=fix, where=f"{path}:{_line_of(text, keys)}") from None


def _convert(values: dict[str, Any]) -> Settings:
    if isinstance(found := values.get("format"), int) and found > FORMAT:
        problem = _(
            "this workspace has format {found}, and this version reads format {format}",
            found=found,
            format=FORMAT,
        )
        raise _Mistake(["format"], problem, _("upgrade layered"))
    settings: Settings = _table(Settings, values, [])
    for flaw in (*_flaws_in_services(settings), *_flaws_in_places(settings)):
        raise _Mistake(*flaw)
    roles = {key: getattr(settings, key) for key in ("agent", "reviewer", "planner", "fallback")}
    named = {key: [name] for key, name in roles.items() if name}
    named.update(aliases=[*settings.aliases.values()], escalate=settings.escalate)
    for key, names in [*named.items(), ("panel", settings.panel)]:
        try:
            settings = settings.with_agents(names)
        except LayeredError as error:
            raise _Mistake([key], error.problem, error.fix) from None
    return settings


def _flaws_in_services(settings: Settings) -> Iterator[_Flaw]:
    """What an agent, a notifier or the cluster lacks."""
    add_a_command = _('add command = ["program"]')
    for name, agent in settings.agents.items():
        keys = ["agents", name]
        if agent.kind in ("command", "acp") and not agent.command:
            yield keys, _("the agent {name!r} has no command", name=name), add_a_command
        if agent.kind == "remote" and not agent.base_url:
            fix = _('add base_url = "http://HOST:4400"')
            yield keys, _("the agent {name!r} has no address", name=name), fix
        if agent.kind == "openai" and not agent.model:
            yield keys, _("the agent {name!r} has no model", name=name), _('add model = "NAME"')
        if settings.sandbox.hosts is not None and agent.is_local and agent.permissions != "sandbox":
            problem = _("`network` is set, and {name} is outside the sandbox", name=name)
            yield keys, problem, _('set `permissions = "sandbox"` for it')
    for name, notifier in settings.notify.items():
        keys = ["notify", name]
        if notifier.kind == "webhook" and not notifier.url.startswith(("http://", "https://")):
            yield keys, _("the webhook {name!r} has no URL", name=name), _('add url = "https://…"')
        if notifier.kind == "apprise" and "://" not in notifier.url and "$" not in notifier.url:
            fix = _('add url = "ntfy://TOPIC"')
            yield keys, _("the notifier {name!r} has no URL", name=name), fix
        if notifier.kind in ("zhi", "command") and not notifier.command:
            yield keys, _("the notifier {name!r} has no command", name=name), add_a_command
    if settings.cluster.lost_after < 3:
        yield ["cluster", "lost_after"], _("lost_after is too short"), _('write "3s" or more')
    if bool(settings.cluster.cert) != bool(settings.cluster.key):
        yield ["cluster"], _("cert and key go together"), _("set both, or neither")


def _flaws_in_places(settings: Settings) -> Iterator[_Flaw]:
    """The hosts, paths and patterns that name nothing, or too much."""
    for name in settings.sandbox.hosts or []:
        lacks_a_port = name in ("localhost", "127.0.0.1")
        if name not in ("model", "packages") and (lacks_a_port or not HOST.fullmatch(name)):
            fix = _(
                'write "model", "packages", or a host such as "example.com" or "127.0.0.1:5432"'
            )
            yield ["sandbox", "network"], _("{name!r} is not a host", name=name), fix
    for key in "write", "hide", "read":
        for name in getattr(settings.sandbox, key):
            is_variable = key != "write" and re.fullmatch(r"\$[\w*]+", name)
            if not is_variable and (not name.strip() or re.search(r"[$*\0]|^~[^/]", name)):
                fix = _('write a path with no variable or pattern, such as "~/.config/tool"')
                yield ["sandbox", key], _("{name!r} is not a path", name=name), fix
    for pattern in settings.worktree.copy:
        if not pattern.strip("./") or pattern.startswith("/") or ".." in pattern.split("/"):
            problem = _("{pattern!r} is not inside the project", pattern=pattern)
            yield ["worktree", "copy"], problem, _('write a path such as ".env"')
    for pattern in settings.checks.junit:
        if not pattern.strip("./") or re.search(r"^/|[^/]\*\*|\*\*[^/]", pattern):
            fix = _('write a path in the project, such as "build/test-results/**/*.xml"')
            yield ["checks", "junit"], _("{pattern!r} cannot name a report", pattern=pattern), fix
    tests = [pattern.removeprefix("!") for pattern in settings.checks.tests]
    for keys, patterns in (["protect"], settings.protect), (["checks", "tests"], tests):
        for problem in filter(None, map(pattern_problem, patterns)):
            yield keys, problem, _(PATTERN_FIX)


def _table(kind: Any, given: object, keys: list[str]) -> Any:
    """Build a struct key by key: msgspec's own errors do not name the agent that is wrong."""
    values = _value(dict, given, keys)
    if keys[:1] == ["notify"]:
        values = {"kind": keys[1], **values}
    elif keys[:1] == ["agents"]:
        values = {"base_url" if key == "url" else key: value for key, value in values.items()}
        known = KNOWN_AGENTS.get(keys[1], {})
        values = known | values if values.get("kind") in (None, known.get("kind")) else values
        if "kind" not in values:
            fix = _("add one of {agentkind} as `kind`", agentkind=get_args(AgentKind))
            raise _Mistake(keys, _("the agent has no kind"), fix)
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    for name in (name for name in values if name not in types):
        fix = _("delete it; docs/settings.md lists the keys")
        if keys and name in Settings.__struct_fields__:
            fix = _("move it above the first [table]")
        elif meant := closest(name, list(types)):
            fix = _("write {meant!r}", meant=meant)
        raise _Mistake([*keys, name], _("unknown key {name!r}", name=name), fix)
    return kind(**{name: _value(types[name], values[name], [*keys, name]) for name in values})


def _value(kind: Any, given: object, keys: list[str]) -> Any:
    if hasattr(kind, "__struct_fields__"):
        return _table(kind, given, keys)
    if keys in (["agents"], ["notify"]) and kind is not dict:
        tables = _value(dict, given, keys).items()
        return {name: _table(get_args(kind)[1], one, [*keys, name]) for name, one in tables}
    if isinstance(given, str) and keys == ["worktree", "setup"]:
        given = [given]
    elif isinstance(given, str) and _choices(kind):
        given = unicodedata.normalize("NFKC", given).strip().lower()
    try:
        return msgspec.convert(given, kind, strict=False, dec_hook=_duration)
    except msgspec.ValidationError as error:
        name, problem = ".".join(keys), str(error).partition(" - at `$")[0]
    fix = _("see docs/settings.md")
    if "enum" in problem:
        fix = _("write one of {names}", names=", ".join(map(repr, _choices(kind))))
    elif "duration" in problem:
        fix = _('give it a unit, in quotes: "90s", "30m" or "2h"')
    elif kind is dict:
        fix = _("write [{name}] above its keys", name=name)
    elif keys[-1] == "command":
        fix = _('write it as a list: command = ["python", "agent.py"]')
    elif "`int`" in problem:
        fix = _("write a whole number, 1 or more, with no unit")
    elif "array" in problem:
        fix = _('write a list: ["a", "b"]')
    raise _Mistake(keys, f"{name}: {problem[0].lower()}{problem[1:]}", fix)


def _choices(kind: object) -> list[str]:
    """The words that a type allows, wherever a `Literal` stands in it."""
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [word for part in get_args(kind) for word in _choices(part)]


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
