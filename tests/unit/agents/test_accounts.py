"""Who pays for an agent, with logins and keys that are planted in a scratch HOME."""

import json
import os

import pytest

from layered.agents import accounts
from layered.sandbox.cli_state import with_state
from layered.sandbox.mounts import Bounds
from layered.settings.schema import AgentSettings

KEY = {"ANTHROPIC_API_KEY": "planted"}
LOGIN = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "planted"}}}
BY_KEY, BY_LOGIN = "the API key in ANTHROPIC_API_KEY", "your login"
UNKNOWN, STORED = "the account that it is set up with", "the API key that it has stored"
CHATGPT = {".codex/auth.json": {"OPENAI_API_KEY": None, "tokens": {"refresh_token": "planted"}}}


def claudes(**env):
    return {".claude/settings.json": {"env": env}}


def geminis(kind):
    text = json.dumps({"security": {"auth": {"selectedType": kind}}}, indent=2)
    return {".gemini/settings.json": f'// "selectedType": "other"\n{text}'}


def tool(name, script):
    return {f"bin/{name}": f"#!/bin/sh\n{script}\n"}


@pytest.fixture
def plant(tmp_path, monkeypatch):
    def plant(files, variables):
        for name in set(os.environ) - {"LAYERED_STATE_HOME"}:
            monkeypatch.delenv(name)
        for name, text in {"HOME": tmp_path, "PATH": tmp_path / "bin", **variables}.items():
            monkeypatch.setenv(name, str(text))
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))
            path.chmod(0o700)

    return plant


@pytest.mark.parametrize(
    ("kind", "files", "variables", "payer"),
    [
        ("claude", LOGIN, KEY, BY_LOGIN),
        ("claude", {}, KEY | {"CLAUDE_CODE_OAUTH_TOKEN": "planted"}, BY_LOGIN),
        ("claude", tool("security", 'test "$3" = "Claude Code-credentials"'), KEY, BY_LOGIN),
        ("claude", tool("security", "exit 44"), KEY, BY_KEY),
        ("claude", {}, KEY, BY_KEY),
        ("claude", {}, {}, UNKNOWN),
        ("claude", LOGIN, KEY | {"CLAUDE_CONFIG_DIR": "~/other"}, BY_KEY),
        ("claude", {".claude/.credentials.json": {"mcpOAuth": {"accessToken": "x"}}}, KEY, BY_KEY),
        ("claude", {".claude/.credentials.json": "{damaged"}, KEY, BY_KEY),
        ("claude", LOGIN, KEY | {"ANTHROPIC_BASE_URL": "https://gateway.example"}, BY_KEY),
        ("claude", LOGIN | claudes(ANTHROPIC_BASE_URL="https://localhost.example"), KEY, BY_KEY),
        ("claude", LOGIN | claudes(**KEY), {}, BY_KEY),
        ("claude", LOGIN | {"project/.claude/settings.local.json": {"env": KEY}}, {}, BY_KEY),
        ("claude", LOGIN | claudes(CLAUDE_CODE_USE_BEDROCK="1"), KEY, "Amazon Bedrock"),
        ("claude", LOGIN | claudes(CLAUDE_CODE_USE_BEDROCK="0"), {}, BY_LOGIN),
        ("codex", CHATGPT, {"OPENAI_API_KEY": "x", "CLAUDE_CODE_USE_BEDROCK": "1"}, BY_LOGIN),
        ("codex", {".codex/auth.json": {"auth_mode": "apikey"}}, {}, STORED),
        ("codex", CHATGPT | {".codex/config.toml": 'model_provider = "mine"'}, {}, UNKNOWN),
        ("gemini", geminis("oauth-personal"), {"GEMINI_API_KEY": "x"}, BY_LOGIN),
        ("gemini", geminis("vertex-ai"), {"GEMINI_API_KEY": "x"}, "Google Vertex AI"),
        ("gemini", geminis("gemini-api-key"), {}, STORED),
        ("openai", {}, {}, "the API key in OPENAI_API_KEY"),
        ("command", LOGIN, KEY, UNKNOWN),
    ],
)
def test_who_pays(plant, tmp_path, kind, files, variables, payer):
    plant(files, variables)
    assert accounts.who_pays(AgentSettings(kind), tmp_path / "project") == payer


@pytest.mark.parametrize("naming", [{"env": KEY}, {"api_key_env": "ANTHROPIC_API_KEY"}])
def test_a_key_that_the_agent_names_beats_the_login(plant, tmp_path, naming):
    plant(LOGIN, KEY)
    assert accounts.who_pays(AgentSettings("claude", **naming), tmp_path) == BY_KEY


@pytest.mark.parametrize(
    ("kind", "said", "given"),
    [
        ("gemini-api-key", '{"token": {"accessToken": "planted"}}', {"GEMINI_API_KEY": "planted"}),
        ("gemini-api-key", "", {}),
        ("oauth-personal", '{"token": {"accessToken": "planted"}}', {}),
    ],
)
def test_geminis_key_comes_from_the_keyring_if_it_is_the_one_to_use(plant, kind, said, given):
    plant(geminis(kind) | tool("secret-tool", f"echo '{said}'"), {})
    assert accounts.from_keyring(AgentSettings("gemini")) == given


@pytest.mark.parametrize(
    ("kind", "files", "keys", "host"),
    [
        (
            "claude",
            claudes(CLAUDE_CODE_USE_BEDROCK="1", AWS_REGION="eu-west-1"),
            "~/.aws",
            "bedrock-runtime.eu-west-1.amazonaws.com",
        ),
        (
            "claude",
            claudes(CLAUDE_CODE_USE_BEDROCK="1") | {".aws/config": "sso_region = eu-west-2"},
            "~/.aws",
            "portal.sso.eu-west-2.amazonaws.com",
        ),
        (
            "claude",
            claudes(CLAUDE_CODE_USE_VERTEX="1", CLOUD_ML_REGION="europe-west1"),
            "~/.config/gcloud",
            "europe-west1-aiplatform.googleapis.com",
        ),
        ("gemini", geminis("vertex-ai"), "~/.config/gcloud", "aiplatform.googleapis.com"),
        (
            "codex",
            {".codex/config.toml": 'model_provider = "amazon-bedrock"\nregion = "us-west-2"'},
            "~/.aws",
            "bedrock-mantle.us-west-2.api.aws",
        ),
    ],
)
def test_a_cloud_in_the_clis_settings_keeps_its_keys_and_hosts(
    plant, tmp_path, kind, files, keys, host
):
    plant(files, {})
    with with_state(Bounds(tmp_path), AgentSettings(kind), os.environ) as bounds:
        assert keys in bounds.shown
        assert host in bounds.model_hosts


@pytest.mark.parametrize("name", ["project/.claude/settings.json", ".claude/.credentials.json"])
def test_a_file_that_an_agent_can_write_opens_no_cloud(plant, tmp_path, name):
    plant({name: {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}}, {})
    with with_state(Bounds(tmp_path / "project"), AgentSettings("claude"), os.environ) as bounds:
        assert bounds.shown == []
