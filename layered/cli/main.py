"""The `layered` command. A subcommand's code is loaded only when it is called."""

import os
import sys
import threading
from importlib import import_module
from inspect import cleandoc
from typing import Any

import click
from click.shell_completion import CompletionItem

from layered import __version__
from layered.cli import language
from layered.contracts.markdown.text import printable
from layered.errors import InvalidError, LayeredError, out_of_resources
from layered.messages import N_, _, spoken_language

# By heading: each command's module and its line in the help.
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    N_("Set up"): {
        "init": ("setup", N_("Make a workspace in this project.")),
        "trust": ("setup", N_("Allow this workspace to run its commands.")),
        "doctor": ("setup", N_("Say what is missing, and how to mend it.")),
        "setup": ("setup", N_("Give Claude Code, Codex or Gemini CLI layered's tools and skills.")),
        "mcp": ("setup", N_("Run the MCP server for an interactive agent.")),
        "help": ("help", N_("Show the help. With --all, every command.")),
        "completion": ("setup", N_("Print the script for shell completion.")),
    },
    N_("Work"): {
        "verify": ("verify", N_("Say whether a change does what was asked.")),
        "add": ("add", N_("Queue a task, or import a plan.")),
        "run": ("run", N_("Do the queued tasks, or pursue a goal.")),
        "plan": ("run", N_("Plan tasks for a goal, and run none.")),
        "lead": ("run", N_("Run the strategist alone.")),
        "work": ("run", N_("Run one executor alone.")),
        "worker": ("worker", N_("Do the tasks of a cluster on this machine.")),
    },
    N_("Several models"): {
        "discuss": ("discuss", N_("Have agents discuss a topic to a decision. Also: mad.")),
        "collab": ("collab", N_("Ask several agents at once, and merge what they find.")),
    },
    N_("By hand, or between chat windows"): {
        "relay": ("relay", N_("Carry the messages between two chat windows.")),
        "new": ("new", N_("Write a task in your editor, and queue it.")),
        "handoff": ("chat", N_("Hand the next task to the executor.")),
        "collect": ("chat", N_("Check the executor's result, and report to the strategist.")),
        "brief": ("chat", N_("Print what a fresh strategist needs to carry on.")),
    },
    N_("Look"): {
        "status": ("status", N_("Show what is running, and whose turn it is.")),
        "list": ("status", N_("List the tasks.")),
        "show": ("status", N_("Show a task and its result.")),
        "log": ("status", N_("Show what happened in a task.")),
        "watch": ("watch", N_("Follow the lanes live, and answer with one key.")),
        "inbox": ("status", N_("Show the requests that wait for you.")),
    },
    N_("The morning after"): {
        "review": ("review", N_("Walk through the night's work, the doubtful tasks first.")),
        "keep": ("review", N_("Mark a task as looked at.")),
        "undo": ("review", N_("Take one task's change out.")),
        "redo": ("review", N_("Send a task back with a comment.")),
        "pr": ("pull_request", N_("Push the run's branch, and open its pull request.")),
        "report": ("report", N_("Print what landed, its evidence, and what it cost.")),
        "diff": ("report", N_("Show what a task changed.")),
        "budget": ("upkeep", N_("Show what has been spent, or raise a cap.")),
        "restore": ("upkeep", N_("Bring back work that a task wiped, or a deleted workspace.")),
        "clean": ("upkeep", N_("Remove landed branches, idle worktrees and old snapshots.")),
    },
    N_("Decide"): {
        "answer": ("decide", N_("Answer a request.")),
        "tell": ("review", N_("Steer a task, or the planner.")),
        "pause": ("decide", N_("Let the running tasks end, and start no more.")),
        "resume": ("decide", N_("Lift a pause.")),
        "cancel": ("decide", N_("Stop a task, or take it out of the queue.")),
        "retry": ("decide", N_("Queue a task again that did not get done.")),
        "accept": ("decide", N_("Count a partial or failed task as done.")),
        "ask": ("decide", N_("Ask the guardian, from an agent or a script.")),
    },
    N_("Over HTTP"): {
        "serve": ("serve", N_("Serve the task API and the guardian's page.")),
        "submit": ("submit", N_("Have a server do a task.")),
    },
    N_("Documents"): {
        "check": ("documents", N_("Validate documents.")),
        "fmt": ("documents", N_("Rewrite documents in the template's form.")),
        "parse": ("documents", N_("Print a document as JSON.")),
        "render": ("documents", N_("Turn that JSON back into Markdown.")),
        "lsp": ("documents", N_("Run the language server for an editor.")),
    },
}
_EVERYDAY = {
    N_("After any agent's work"): ("verify",),
    N_("In the evening"): ("init", "add", "run", "relay", "status", "serve"),
    N_("In the morning"): ("review", "report", "diff", "redo", "undo", "pr"),
}
_BY_NAME = {name: entry for group in COMMANDS.values() for name, entry in group.items()}


def _in_our_words(error: Exception) -> LayeredError | None:
    if isinstance(error, OSError):
        return InvalidError(error.strerror or str(error), where=str(error.filename or ""))
    return error if isinstance(error, LayeredError) else out_of_resources(error)


def _report_from_thread(failure: threading.ExceptHookArgs) -> None:
    shortage = failure.exc_value and out_of_resources(failure.exc_value)
    if shortage:
        click.echo(str(shortage), err=True)
    else:
        threading.__excepthook__(failure)


class Reporting(click.Group):
    """Turns an error into a message and an exit code, once. A command may return its own code."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        language.follow_the_locale()
        for stream in sys.stdout, sys.stderr:
            if reconfigure := getattr(stream, "reconfigure", None):
                # ASCII only means that no locale is set.
                is_ascii = "ascii" in (stream.encoding or "").lower()
                reconfigure(encoding="utf-8" if is_ascii else None, errors="replace")
        return super().main(*args, help_option_names=["-h", "--help"], **kwargs)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        commands = sorted(self.commands.items())
        rows = [
            (name, language.paragraphs(cleandoc(command.help or ""))[0])
            for name, command in commands
        ]
        with formatter.section(N_("Commands")):
            formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        threading.excepthook = _report_from_thread
        try:
            code = super().invoke(ctx) or 0
        except click.UsageError as error:
            # The workspace's language, and not the locale's. No process is started after this.
            os.environ["LANGUAGE"] = spoken_language()
            error.show()
            code = error.exit_code
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            code = 1
        except (KeyboardInterrupt, click.Abort):
            code = 130
        except Exception as error:
            if not (known := _in_our_words(error)):
                raise
            click.echo(printable(str(known)), err=True)
            code = known.exit_code
        ctx.exit(code)


class _Lazy(Reporting):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_BY_NAME)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        from layered.cli.context import workspace_option

        if cmd_name not in _BY_NAME:
            return None
        module = import_module(f"layered.cli.commands.{_BY_NAME[cmd_name][0]}")
        commands = (item for item in vars(module).values() if isinstance(item, click.Command))
        command = next(command for command in commands if command.name == cmd_name)
        # Every command takes `-w` after its name too.
        has_option = any(parameter.name == "workspace" for parameter in command.params)
        return command if has_option else workspace_option(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shows_all = ctx.meta.get("shows_all")
        for heading, names in (COMMANDS if shows_all else _EVERYDAY).items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<10}", _BY_NAME[name][1]) for name in names])
        if not shows_all:
            formatter.write_paragraph()
            formatter.write_text(N_("`layered help --all` lists every command."))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in _BY_NAME if name.startswith(incomplete)]
        found = [CompletionItem(name, help=_(_BY_NAME[name][1])) for name in names]
        return found + click.Command.shell_complete(self, ctx, incomplete)


@click.group(cls=_Lazy)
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
