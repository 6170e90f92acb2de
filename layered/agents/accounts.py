"""Finds who pays for an agent, and gives its CLI the account that the user means."""

import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from layered.messages import N_, _
from layered.sandbox.cli_state import cli_of, settings_of, state_of
from layered.sandbox.places import Cli, places
from layered.settings.schema import AgentSettings, Settings
from layered.system.process import run_briefly

_CLAUDES_KEY = "ANTHROPIC_API_KEY"
_NO_GATEWAY = re.compile(r"(https?://(api\.anthropic\.com|localhost|127\.0\.0\.1)([:/].*)?)?")
_PHRASES = {
    "key": N_("the API key in {name}"),
    "stored key": N_("the API key that it has stored"),
    "login": N_("your login"),
    "unknown": N_("the account that it is set up with"),
}


def payers(settings: Settings, project: Path) -> list[str]:
    return [f"{name} ({who_pays(agent, project)})" for name, agent in settings.agents.items()]


def who_pays(agent: AgentSettings, project: Path) -> str:
    """A short phrase for the account that the agent's calls are billed to."""
    if not agent.is_local:
        return _(_PHRASES["key" if agent.key_variable else "unknown"], name=agent.key_variable)
    variables = os.environ | agent.env | preferring_login(agent)
    own = [str(project / name) for name in places().project_settings if agent.kind in name]
    payer, name = next(iter(_payers(cli_of(agent), variables, *own).items()), ("unknown", ""))
    return _(_PHRASES[payer], name=name) if payer in _PHRASES else payer


def _payers(cli: Cli, variables: Mapping[str, str], *more_files: str) -> dict[str, str]:
    found = cli.payers_in(settings_of(cli, variables, *more_files, *cli.login))
    if cli is places().clis["claude"]:
        service = "Claude Code-credentials"
        if moved := variables.get(cli.variable):
            service += f"-{sha256(moved.encode()).hexdigest()[:8]}"
        # Without `-w` a Mac's Keychain gives no secret, and so it asks nothing.
        if not run_briefly(["security", "find-generic-password", "-s", service]).returncode:
            found["login"] = service
    return found


def preferring_login(agent: AgentSettings) -> dict[str, str]:
    """The variables that keep Claude from billing a key that is only exported.

    Codex and Gemini prefer a login by themselves. A gateway keeps its key, and gets no login.
    """
    cli, variables = cli_of(agent), os.environ | agent.env
    if cli is not places().clis["claude"] or _CLAUDES_KEY in (*agent.env, agent.api_key_env):
        return {}
    is_direct = _NO_GATEWAY.fullmatch(settings_of(cli, variables).get("ANTHROPIC_BASE_URL", ""))
    is_in_the_way = is_direct and _CLAUDES_KEY in variables and "login" in _payers(cli, variables)
    return {_CLAUDES_KEY: ""} if is_in_the_way else {}


def from_keyring(agent: AgentSettings) -> dict[str, str]:
    """Gemini's key as a variable. A sandbox hides the keyring, which holds other secrets too."""
    cli, variables = cli_of(agent), os.environ | agent.env
    if cli is places().clis["gemini"] and list(_payers(cli, variables))[:1] == ["stored key"]:
        entry = ["service", "gemini-cli-api-key", "account", "default-api-key"]
        with suppress(ValueError, LookupError, TypeError):
            stored = json.loads(run_briefly(["secret-tool", "lookup", *entry]).stdout)
            return {"GEMINI_API_KEY": str(stored["token"]["accessToken"])}
    return {}


def has_a_stale_login(agent: AgentSettings) -> bool:
    """Whether nobody has refreshed the login's file in the last hour, or is just doing so."""
    time.sleep(2)  # For the winner of a race to save its token.
    cli = cli_of(agent)
    file = state_of(cli, os.environ | agent.env)[0] / cli.login[0]
    return file.exists() and file.stat().st_mtime < time.time() - 3600
