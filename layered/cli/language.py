"""`--help` and click's own words in the locale's language."""

import gettext
from collections.abc import Iterable

import click

from layered.messages import DOMAIN, FOLDER, locale_language, translated


def paragraphs(text: str) -> list[str]:
    """The catalogue's entries for a help text. Of an example, only the first line is one."""
    found = []
    for part in filter(None, text.split("\n\n")):
        found.append(part.split("\n")[1] if part.startswith("\b") else " ".join(part.split()))
    return found


def _in_chinese(text: str, width: int) -> str:
    """A help text, translated and wrapped: click would count a wide character as one column."""
    from rich.console import Console
    from rich.text import Text

    parts = []
    for part, entry in zip(filter(None, text.split("\n\n")), paragraphs(text), strict=True):
        chinese = translated(entry, "zh")
        if part.startswith("\b"):
            parts.append(part.replace(entry, chinese, 1))
        else:
            lines = Text(chinese).wrap(Console(), max(width, 20))
            parts.append("\n".join(["\b", *(line.plain.rstrip() for line in lines)]))
    return "\n\n".join(parts)


class _ChineseHelp(click.HelpFormatter):
    def write_heading(self, heading: str) -> None:
        super().write_heading(translated(heading, "zh"))

    def write_text(self, text: str) -> None:
        super().write_text(_in_chinese(text, self.width - self.current_indent))

    def write_dl(
        self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2
    ) -> None:
        rows = list(rows)
        width = self.width - min(max(len(name) for name, _ in rows), col_max) - 2 * col_spacing
        chinese = []
        for name, text in rows:
            sentence, gap, extra = text.partition("  [")
            wrapped = _in_chinese(sentence, width) if sentence else ""
            chinese.append((name, wrapped + gap + extra))
        super().write_dl(chinese, col_max, col_spacing)


def follow_the_locale() -> None:
    gettext.bindtextdomain(DOMAIN, FOLDER)
    gettext.textdomain(DOMAIN)  # click asks the default domain.
    is_chinese = locale_language() == "zh"
    click.Context.formatter_class = _ChineseHelp if is_chinese else click.HelpFormatter
