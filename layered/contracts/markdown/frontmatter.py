"""YAML front matter, read as strings only: YAML's own types turn `no` and `12:30` into others."""

import re
from dataclasses import dataclass, field
from typing import Any

import yaml
from frontmatter.default_handlers import YAMLHandler

from layered.contracts.models import Diagnostic
from layered.messages import _

MAX_DEPTH = 20
_MAX_CHARACTERS = 64 * 1024
_KEY = re.compile(r"""["']?([^\W\d][\w -]{0,60}?)["']?[ \t]*(?::(?:\s|$)|：|:(?=[^\s/]))""")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class _Refused(yaml.MarkedYAMLError):
    """Valid YAML that could cost unbounded time or memory."""


class _StringsOnly(YAMLHandler):
    def load(self, fm: str, **kwargs: object) -> Any:
        if len(fm) > _MAX_CHARACTERS:
            raise _Refused(problem=_("it is larger than the limit of 64 KiB"))
        problem = _("it is nested past the limit of {max_depth} levels", max_depth=MAX_DEPTH)
        if re.search(rf"(?:[\[{{]\s?){{{MAX_DEPTH + 1}}}", fm):  # The scanner looks far ahead.
            raise _Refused(problem=problem)
        depth = 0
        for event in yaml.parse(fm, Loader=_LOADER):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif isinstance(event, yaml.AliasEvent):
                raise _Refused(problem=_("YAML aliases (*name) are not allowed"))
            if depth > MAX_DEPTH:
                raise _Refused(problem=problem)
        return yaml.load(fm, Loader=_LOADER)


@dataclass(slots=True)
class FrontMatter:
    """The front matter's values, and the line number of each key.

    `start` and `end` are the line indexes that the front matter covers, both rules included.
    """

    start: int = 0
    end: int = 0
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)


def read(lines: list[str], diagnostics: list[Diagnostic]) -> FrontMatter:
    """Read the front matter at the top of `lines`, if there is any.

    A leading rule opens front matter only when a `key:` line follows it.
    """
    start = next((i for i, line in enumerate(lines) if line.strip()), 0)
    if not lines or lines[start].rstrip() != "---":
        return FrontMatter()
    rules = (i for i in range(start + 1, len(lines)) if lines[i].rstrip() in ("---", "..."))
    close = next(rules, None)
    body = lines[start + 1 : close]
    first = next((line for line in body if line.strip() and not line.startswith("#")), "")
    opens_with_heading = bool(body) and body[0].startswith("#") and "" in body
    if not _KEY.match(first) or opens_with_heading:
        return FrontMatter()
    if close is None:
        fix = _("end it with a line of ---")
        diagnostics.append(Diagnostic(start + 1, "error", _("the front matter is not closed"), fix))
        return FrontMatter()
    found = FrontMatter(start, close + 1)
    for index, line in enumerate(body):
        if match := _KEY.match(line):
            number = start + index + 2
            if match[1] in found.lines:
                message = _("{match!r} stands twice in the front matter", match=match[1])
                diagnostics.append(Diagnostic(number, "error", message, _("keep one")))
            found.lines[match[1]] = number
            body[index] = f"{match[1]}: {line[match.end() :]}"
    try:
        values = _StringsOnly().load("\n".join(body))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        number = start + 2 + (mark.line if mark else 0)
        cause = getattr(error, "problem", None) or error
        message = _("the front matter cannot be read: {error}", error=cause)
        fix = _('write one `key: value` a line, with quotes around a value like "**/x.py"')
        diagnostics.append(Diagnostic(number, "error", message, fix))
    else:
        found.values = values if isinstance(values, dict) else {}
    return found


def dump(values: dict[str, Any]) -> str:
    """Write `values` as the lines that go between the front matter's two rules."""
    return "".join(f"{key}: {_flow(value)}\n" for key, value in values.items())


def _flow(value: object) -> str:
    """Write one value as YAML on a single line."""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    text = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=2**30)
    return text.strip()[1:-1]
