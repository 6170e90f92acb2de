"""The `layered` command. A subcommand's code is loaded only when it is called."""

import os
import sys
import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from layered import __version__
from layered.errors import LayeredError, out_of_resources

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# By heading: each command's module and its line in the help.
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Set up": {
        "init": ("setup", "Make a workspace in this project."),
        "trust": ("setup", "Allow this workspace to run its commands."),
        "doctor": ("setup", "Say what is missing, and how to mend it."),
        "setup": ("mcp", "Give Claude Code, Codex or Gemini CLI layered's tools and skills."),
        "mcp": ("mcp", "Run the MCP server for an interactive agent."),
        "completion": ("setup", "Print the script for shell completion."),
    },
    "Work": {
        "add": ("add", "Queue a task, or import a plan."),
        "run": ("run", "Do the queued tasks, or pursue a goal."),
        "plan": ("run", "Plan tasks for a goal, and run none."),
        "lead": ("run", "Run the strategist alone."),
        "work": ("run", "Run one executor alone."),
        "worker": ("worker", "Do the tasks of a cluster on this machine."),
    },
    "Several models": {
        "discuss": ("discuss", "Have agents discuss a topic to a decision. Also: mad."),
        "collab": ("collab", "Ask several agents at once, and merge what they find."),
    },
    "By hand, or between chat windows": {
        "new": ("new", "Write a task in your editor, and queue it."),
        "handoff": ("chat", "Hand the next task to an executing chat."),
        "collect": ("chat", "Check that chat's result, and report to the planning chat."),
        "brief": ("chat", "Print what a fresh planning chat needs to carry on."),
    },
    "Look": {
        "status": ("status", "Show what is running, and whose turn it is."),
        "list": ("status", "List the tasks."),
        "show": ("status", "Show a task and its result."),
        "log": ("status", "Show what happened in a task."),
        "watch": ("watch", "Follow the lanes live, and answer with one key."),
        "inbox": ("status", "Show the requests that wait for you."),
    },
    "The morning after": {
        "report": ("report", "Print what landed, its evidence, and what it cost."),
        "diff": ("report", "Show what a task changed."),
        "budget": ("report", "Show or reset what has been spent."),
        "restore": ("report", "Bring back work that a task wiped, or a deleted workspace."),
        "clean": ("report", "Remove landed branches, idle worktrees and old snapshots."),
    },
    "Decide": {
        "answer": ("decide", "Answer a request."),
        "cancel": ("decide", "Stop a task, or take it out of the queue."),
        "retry": ("decide", "Queue a task again that did not get done."),
        "accept": ("decide", "Count a partial or failed task as done."),
        "ask": ("decide", "Ask the guardian, from an agent or a script."),
    },
    "Over HTTP": {
        "serve": ("serve", "Serve the task API and the guardian's page."),
        "submit": ("serve", "Have a server do a task."),
    },
    "Documents": {
        "check": ("documents", "Validate documents."),
        "fmt": ("documents", "Rewrite documents in the template's form."),
        "parse": ("documents", "Print a document as JSON."),
        "render": ("documents", "Turn that JSON back into Markdown."),
        "lsp": ("documents", "Run the language server for an editor."),
    },
}
_BY_NAME = {name: entry for group in COMMANDS.values() for name, entry in group.items()}


def _report_from_thread(failure: threading.ExceptHookArgs) -> None:
    shortage = failure.exc_value and out_of_resources(failure.exc_value)
    if shortage:
        click.echo(str(shortage), err=True)
    else:
        threading.__excepthook__(failure)


class Reporting(click.Group):
    """Turns an error into a message and an exit code, once."""

    def invoke(self, ctx: click.Context) -> Any:
        threading.excepthook = _report_from_thread
        try:
            return super().invoke(ctx)
        except LayeredError as error:
            from layered.contracts.markdown.text import printable

            click.echo(printable(str(error)), err=True)
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(1)
        except OSError as error:
            place = f"{error.filename}: " if error.filename else ""
            click.echo(f"{place}error: {error.strerror or error}", err=True)
            ctx.exit(1)
        except (KeyboardInterrupt, click.Abort):
            ctx.exit(130)
        except (RuntimeError, MemoryError, ImportError) as error:
            if not (shortage := out_of_resources(error)):
                raise
            click.echo(str(shortage), err=True)
            ctx.exit(shortage.exit_code)


class _Lazy(Reporting):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_BY_NAME)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _BY_NAME:
            return None
        module = import_module(f"layered.cli.{_BY_NAME[cmd_name][0]}")
        commands = (item for item in vars(module).values() if isinstance(item, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, group in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<10}", line) for name, (_, line) in group.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = [name for name in _BY_NAME if name.startswith(incomplete)]
        found = [CompletionItem(name, help=_BY_NAME[name][1]) for name in names]
        return found + click.Command.shell_complete(self, ctx, incomplete)


@click.group(cls=_Lazy, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-w", "--workspace", metavar="DIR", help="The workspace. Default: the nearest one.")
@click.option("--trust", is_flag=True, help="Trust the workspace without asking.")
@click.version_option(__version__, prog_name="layered")
def main(workspace: str | None, trust: bool) -> None:
    """Run long work with coding agents as small, checked tasks.

    \b
    Example:
      layered init
      layered add "Fix the failing date test" --check "pytest -q"
      layered run
    """
    use_utf8()


def use_utf8() -> None:
    for stream in sys.stdout, sys.stderr:
        if reconfigure := getattr(stream, "reconfigure", None):
            # ASCII only means that no locale is set.
            is_ascii = "ascii" in (stream.encoding or "").lower()
            reconfigure(encoding="utf-8" if is_ascii else None, errors="replace")
