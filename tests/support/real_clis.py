"""The pinned agent CLIs that `make test` installs, each with a scratch HOME and a dummy key."""

import json
import os
import shutil
from pathlib import Path

import pytest

from layered.sandbox import bubblewrap

BIN = Path(__file__).parents[2] / ".tools/node_modules/.bin"
KINDS = ["claude", "codex", "gemini"]

CODEX_CONFIG = """\
model_provider = "mock"
[analytics]
enabled = false
[features]
plugins = false
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def require(found, reason):
    """Skip where a program is missing. In CI that is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


def agent_settings(kind, home, url):
    """The settings table of one real CLI, pointed at a scripted model server."""
    require(shutil.which("node"), "node is not installed")
    require((BIN / kind).exists(), f"{kind} is not installed: run `make agents`")
    settings = {"kind": kind, "command": [str(BIN / kind)]}
    if kind == "claude":
        settings["env"] = {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
    elif kind == "codex":
        (home / ".codex").mkdir(exist_ok=True)
        (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
        settings["env"] = {"MOCK_API_KEY": "dummy"}
    elif kind == "opencode":
        provider = {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}}}
        provider["options"] = {"baseURL": f"{url}/v1", "apiKey": "dummy"}
        config = {"provider": {"mock": provider}, "model": "mock/m"}
        config["agent"] = {"title": {"disable": True}}
        settings = {"kind": "acp", "command": [str(BIN / kind), "acp"]}
        settings["env"] = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
        }
    else:
        (home / ".gemini").mkdir(exist_ok=True)
        chosen = {"model": {"name": "gemini-2.5-pro"}}
        (home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS | chosen))
        settings["env"] = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}
        settings["model"] = "gemini-2.5-pro"
    return settings


def add_programs(project, *names):
    for name in names:
        (project.bin / name).symlink_to(require(shutil.which(name), f"{name} is not installed"))


def add_sandbox(project):
    add_programs(project, "bwrap")
    require(not bubblewrap.obstacle(), bubblewrap.obstacle())


def add_srt(project):
    add_sandbox(project)
    add_programs(project, "socat", "rg", "which")
    require((BIN / "srt").exists(), "srt is not installed: run `make agents`")
    (project.bin / "srt").symlink_to(BIN / "srt")


def install(project, url, *kinds):
    """Put CLIs on the project's PATH and their keys in its environment, as a user has them."""
    for kind in kinds:
        project.env |= agent_settings(kind, project.home, url)["env"]
        (project.bin / kind).symlink_to(BIN / kind)


def use_new_git(project):
    path = BIN.parents[1] / "git/bin/git"
    require(path.exists(), "a newer git is not installed: run `make new-git`")
    (project.bin / "git").unlink()
    (project.bin / "git").symlink_to(path)
