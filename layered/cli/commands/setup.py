"""init, trust, doctor, completion, mcp and setup."""

import click
from click.shell_completion import get_completion_class

from layered.app import workspace
from layered.app.setup import doctor as checkup
from layered.app.setup.init import init as make_workspace
from layered.app.setup.init import project_top
from layered.app.setup.install import install
from layered.app.setup.readiness import sandbox_state
from layered.app.verify.verifying import home_for
from layered.app.workspace import shown
from layered.cli.context import (
    named_workspace,
    open_workspace,
    optional_workspace,
    require_trust,
    trust_option,
    warn,
)
from layered.cli.terminal import asking
from layered.cli.terminal.display import padded, say
from layered.contracts.models import Language
from layered.contracts.words import word
from layered.messages import N_, _


@click.command()
@click.option(
    "--lang",
    type=click.Choice(["zh", "en"]),
    help="Of the documents and messages. Default: the locale's.",
)
@click.option("--fresh", is_flag=True, help="Do not bring back a workspace that was deleted here.")
def init(lang: Language | None, fresh: bool) -> None:
    """Make workspace/ in this project, and trust it.

    It writes down the agents that are on PATH, and keeps the files that exist. It tries the
    project's test commands in a scratch tree, and writes those that ran tests.

    \b
    Example:
      layered init --lang zh
    """
    made = make_workspace(named_workspace(), lang, warn, asking.confirm, fresh=fresh)
    settings, path = made.ws.settings, made.ws.shown("layered.toml")
    done = N_("Made {path}/") if made.is_new else N_("Trusted the existing workspace {path}/")
    say(_(done, path=shown(made.ws.root)))
    if agents := settings.agents:
        text = N_("Agents: {names}. {default} does the work; see {settings}")
        say(_(text, names=", ".join(agents), default=settings.default_agent, settings=path))
        sandbox = sandbox_state(settings)
        fix = _(" To have it, {fix}.", fix=sandbox.fix) if sandbox.fix else ""
        say(_("Sandbox: {text}.", text=sandbox.text) + fix)
    else:
        text = N_("No agent is on PATH, so two chats can do the work. To use one, see {settings}")
        say(_(text, settings=path))
    if made.is_new and (checks := "; ".join(settings.checks.always)):
        say(_("The project's check, which every task must keep green: {names}", names=checks))
    elif made.is_new:
        text = N_("No test command was found. Set `always` under [checks] in {settings}")
        say(_(text, settings=path))
    if made.is_new and (setup := settings.worktree.setup):
        say(_("Each worktree is set up with: {names}", names="; ".join(setup)))
    if not made.in_git:
        text = _(
            "This is not a git repository, so layered cannot see whether a task changed anything."
        )
        say(text)
    if agents:
        say(
            _('Next: layered add "what to do" --check "a command that proves it", then layered run')
        )
    else:
        say(_("Next: layered relay, with --inline if the chats cannot write files"))


@click.command()
def trust() -> None:
    """Allow this workspace to run its agents and its tasks' commands.

    Read layered.toml first if the workspace came with somebody else's repository.
    """
    ws = open_workspace()
    workspace.trust(ws)
    say(_("Trusted {root}", root=ws.root))


@click.command()
@click.option("--notify", is_flag=True, help="Only send a trial message through each notifier.")
def doctor(notify: bool) -> int:
    """Say what is missing, and how to mend it.

    It tries the project's check in a worktree, and starts no agent.
    """
    code = 0
    if notify:
        require_trust(ws := open_workspace())
    for finding in (
        checkup.try_notifiers(ws) if notify else checkup.examine(named_workspace(), warn)
    ):
        code = 1 if finding.level == "error" else code
        color = {"ok": "green", "warning": "yellow", "error": "red"}[finding.level]
        say(f"{padded(word(finding.level), 8)}{finding.text}", fg=color)
        if finding.fix:
            say(_("        fix: {fix}", fix=finding.fix))
    return code


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, task IDs and requests.

    \b
    Example, in ~/.bashrc:
      eval "$(layered completion bash)"
    """
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(ctx.find_root().command, {}, "layered", "_LAYERED_COMPLETE").source())


@click.command()
def mcp() -> None:
    """Serve layered's tools to an interactive agent, over stdio. `layered setup` registers it."""
    from layered.mcp.server import serve

    serve(named_workspace())


_NEXT = {
    "claude": N_("Start claude here and approve the server. Try: /discuss a topic"),
    "codex": N_("Start codex here and trust the project. Try: $discuss a topic"),
    "gemini": N_("Start gemini here and trust the folder. Try: /discuss a topic"),
}


@click.command()
@click.argument("agent", type=click.Choice(list(_NEXT)))
@click.option("--on-stop", is_flag=True, help="Also verify each turn that has changed files.")
@trust_option
def setup(agent: str, on_stop: bool) -> None:
    """Register the MCP server and install the skills for this project.

    \b
    Example:
      layered setup claude
    """
    ws = optional_workspace()
    if on_stop and agent == "gemini":
        raise click.UsageError(_("--on-stop is for claude and codex"))
    if on_stop:
        require_trust(home_for(ws))
    say("\n".join(install(agent, ws.project if ws else project_top(), on_stop=on_stop)))
    if on_stop and agent == "codex":
        say(_("Codex runs the hooks once you have approved them under /hooks."), err=True)
    say(_(_NEXT[agent]), err=True)
