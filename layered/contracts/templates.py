"""The Jinja templates: the shipped ones, and a workspace's overrides of them."""

import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import (
    ChoiceLoader,
    FileSystemLoader,
    FunctionLoader,
    StrictUndefined,
    TemplateError,
    TemplateNotFound,
    UndefinedError,
    pass_context,
)
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from layered.contracts import escape
from layered.contracts.markdown.text import clip, code, fence, shorten
from layered.contracts.phrases import perspective, phrase
from layered.contracts.units import spoken
from layered.contracts.words import word
from layered.errors import LayeredError
from layered.messages import _, in_document


def shipped_folder() -> Path:
    """Inside the package when installed from a wheel; beside it in a checkout."""
    package = Path(__file__).parent.parent
    inside = package / "templates"
    return inside if inside.is_dir() else package.parent / "templates"


@pass_context
def _said(context: Context, text: str, /, **values: object) -> str:
    """A template's `_`. It speaks the language that is given, or that of the task or report."""
    document = context.get("task") or context.get("report")
    language: Any = context.get("language") or (document.language if document else "en")
    return in_document(text, language).format(**values) if values else in_document(text, language)


class Templates:
    """Renders templates by name. Text is only ever passed as a value, never run as a template."""

    def __init__(self, overrides: Mapping[str, str] | None = None) -> None:
        self.overrides = dict(overrides or {})
        self._outdated: set[str] = set()
        self._jinja = SandboxedEnvironment(
            loader=ChoiceLoader([FunctionLoader(self._own), FileSystemLoader(shipped_folder())]),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
        )
        self._jinja.globals.update(_=_said, phrase=phrase, perspective=perspective, word=word)
        self._jinja.filters.update(escape.FILTERS, code=code, fence=fence)
        self._jinja.filters.update(clip=clip, shorten=shorten, spoken=spoken)

    def _own(self, name: str) -> tuple[str, str, None] | None:
        is_in_use = name in self.overrides and name not in self._outdated
        return (self.overrides[name], f"templates/{name}", None) if is_in_use else None

    def prepare(self, language: str) -> None:
        """Compile what every task needs, so that forked executors need not each do it."""
        names = ["prompts/work", "prompts/report", "commit-message", "progress/table"]
        names += ["parts/context", "parts/place", "parts/background"]
        by_language = "parts/report", "progress/running", "progress/complete", "result"
        for name in [*names, *(f"{name}.{language}" for name in by_language)]:
            with suppress(TemplateError):  # It is reported when the template is rendered.
                self._jinja.get_template(f"{name}.md.j2")

    def render(self, name: str, /, **values: Any) -> str:
        """Render a template. `name` is its path in templates/, without `.j2` or `.md.j2`.

        An override that names a value which is gone gives way to the built-in template.
        """
        file = f"{name}.j2" if name.endswith(".toml") else f"{name}.md.j2"
        try:
            return self._jinja.get_template(file).render(values)
        except (TemplateError, TypeError, ValueError, ArithmeticError, KeyError) as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [(f.filename, f.lineno) for f in frames if f.filename.startswith("templates/")]
            path, line = own[-1] if own else (f"templates/{file}", 1)
            if not own or not isinstance(error, UndefinedError | TemplateNotFound | KeyError):
                raise LayeredError(
                    _("the template cannot be rendered: {error}", error=error),
                    fix=_("mend it, or delete it to use the shipped one"),
                    where=f"{path}:{line}",
                ) from error
            note = _("{path}:{line}: warning: {error}, so the built-in template is used")
            print(note.format(path=path, line=line, error=error), file=sys.stderr)
        self._outdated.add(path.removeprefix("templates/"))
        assert self._jinja.cache is not None
        self._jinja.cache.clear()
        return self.render(name, **values)


@cache
def shipped() -> Templates:
    return Templates()
