"""check, fmt, parse, render and lsp. They need no workspace, and run nothing."""

import os
import sys
from pathlib import Path

import click

from layered.app import documents
from layered.cli.context import optional_workspace, require_extra
from layered.cli.terminal.display import say, say_json
from layered.contracts import reader, tidy, writer
from layered.contracts.encoding import MAX_BYTES
from layered.contracts.models import Kind, Language, kind_of
from layered.contracts.words import word
from layered.errors import InvalidError, LayeredError
from layered.messages import _

kind_option = click.option(
    "--kind",
    type=click.Choice(["task", "result", "state"]),
    help="Which document it is, where its name and heading do not say.",
)


def read_input(name: str, limit: int = MAX_BYTES + 1) -> tuple[bytes, str]:
    """Read the named file, or stdin for `-`. Returns the bytes and a name for messages."""
    if name == "-":
        return sys.stdin.buffer.read(limit), "<stdin>"
    try:
        # Opening a named pipe would wait for ever for a writer.
        with open(name, "rb", opener=lambda __, how: os.open(name, how | os.O_NONBLOCK)) as file:
            os.set_blocking(file.fileno(), True)
            return file.read(limit), name
    except IsADirectoryError:
        raise LayeredError(_("this is a folder"), fix=_("name a file in it"), where=name) from None
    except OSError as error:
        problem = _("cannot be read: {strerror}", strerror=error.strerror)
        raise LayeredError(problem, fix=_("check the path"), where=name) from error


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(allow_dash=True))
@click.option("--strict", is_flag=True, help="Also fail on what `layered fmt` would mend.")
@kind_option
def check(files: tuple[str, ...], strict: bool, kind: Kind | None) -> int:
    """Validate documents. Exits 1 if one has an error.

    \b
    Example:
      layered check workspace/current-task.md
    """
    code = 0
    for name in files:
        try:
            data, where = read_input(name)
        except LayeredError as error:
            say(str(error), err=True)
            code = 2
            continue
        data, parsed = documents.read(data, kind, name)
        parsed.diagnostics.extend(documents.missing_inputs(data, parsed.document, Path(name)))
        style = tidy.deviations(data, parsed) if strict and not parsed.errors else []
        for diagnostic in sorted([*parsed.diagnostics, *style], key=lambda found: found.line):
            say(diagnostic.format(where))
        if parsed.errors or style:
            code = max(code, 1)
        else:
            document = word(kind_of(parsed.document))
            say(_("{where}: a valid {document}", where=where, document=document), err=True)
    return code


@click.command()
@click.argument("file", type=click.Path(allow_dash=True))
@kind_option
def parse(file: str, kind: Kind | None) -> int:
    """Print a document as JSON, with its diagnostics. Exits 1 if it has an error.

    \b
    Example:
      layered parse workspace/task-result.md | jq .status
    """
    data, where = read_input(file)
    parsed = documents.read(data, kind, file)[1]
    say_json(parsed.to_json())
    for error in parsed.errors:
        say(error.format(where), err=True)
    return 1 if parsed.errors else 0


@click.command()
@click.argument("file", default="-", type=click.Path(allow_dash=True))
@kind_option
@click.option("--lang", type=click.Choice(["zh", "en"]), help="Default: the JSON's `language`.")
def render(file: str, kind: Kind | None, lang: Language | None) -> None:
    """Turn the JSON of `layered parse` back into Markdown.

    \b
    Example:
      layered parse task.md | layered render --lang zh
    """
    data, where = read_input(file, 16 * MAX_BYTES)
    try:
        document = writer.from_json(data, kind)
    except InvalidError as error:
        raise InvalidError(error.problem, fix=error.fix, where=f"{where}:1") from error
    document.language = lang or document.language
    ws = optional_workspace()
    text = writer.render(document, ws.templates if ws else None)
    sys.stdout.buffer.write(text.encode())


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(allow_dash=True))
@kind_option
def fmt(files: tuple[str, ...], kind: Kind | None) -> int:
    """Rewrite documents in the template's form, losing no text. - goes from stdin to stdout.

    A file keeps its encoding and its line ends. One with an error is left as it is.

    \b
    Example:
      layered fmt workspace/current-task.md
    """
    code = 0
    for name in files:
        try:
            if name != "-":
                documents.require_plain_file(Path(name))
            data, where = read_input(name)
            parsed = reader.parse(data, kind, name=name)
            parsed.valid(where)
            tidied = tidy.tidied(data, parsed)
            if name == "-":
                sys.stdout.buffer.write(tidied)
            elif tidied != data:
                documents.rewrite(Path(name), tidied, expected=data)
                say(_("{where}: rewritten", where=where), err=True)
        except LayeredError as error:
            say(str(error), err=True)
            code = max(code, error.exit_code)
    return code


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors add it.
def lsp() -> None:
    """Serve diagnostics, quick fixes and completion to an editor, over stdio."""
    require_extra("lsp", "pygls")
    from layered.lsp.server import serve

    serve()
