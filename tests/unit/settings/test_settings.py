from pathlib import Path

import pytest

from layered.errors import LayeredError
from layered.settings.loading import load
from layered.settings.shell import is_allowed


def test_defaults_and_durations():
    settings = load(b'timeout = "1h30m"\nagent = "codex"\n', Path("x"))
    assert (settings.timeout, settings.attempts, settings.check_timeout) == (5400, 3, 600)
    assert settings.agents["codex"].kind == "codex"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("\natempts = 3", 2, "write 'attempts'"),
        ("\n\ntimeout = 30", 3, "give it a unit"),
        ('language = "fr"', 1, "'zh', 'en'"),
        ("agent = “claude”", 1, "replace '“'"),
        ('\nagent = "mine"', 2, "[agents.mine]"),
        ('protect = "a.py"', 1, "write a list"),
        ('panel = [""]', 1, "not in the settings"),
        ("format = 99", 1, "upgrade"),
        ('[agents.a]\nkind = "claude"\n[agents.b]\nkind = "robot"', 4, "'codex'"),
        ('[agents.a]\nkind = "claude"\nattempts = 2', 3, "move it above"),
        ('\n[agents.a]\nkind = "command"', 2, "no command"),
        ('[agents.a]\nkind = "command"\ncommand = "python a.py"', 3, "as a list"),
        ('[forge]\nkind = "gitlab"', 2, "'github', 'gitea'"),
        ('[forge]\nremot = "up"', 2, "write 'remote'"),
        ('[checks]\nno_remarks = ["stubs"]', 2, "'stub', 'unwired'"),
        ('\nchecks = "pytest"', 2, "write [checks]"),
        ('\n[agents.a]\nmodel = "m"', 2, "has no kind"),
        ("\n[notify.webhook]", 2, "has no URL"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(text, line, words):
    with pytest.raises(LayeredError) as error:
        load(text.encode(), Path("layered.toml"))
    assert error.value.where == f"layered.toml:{line}"
    assert words in str(error.value)


@pytest.mark.parametrize(
    "command", ["pytest", "pytest -q 'a b' -k 'x;y'", "npm test -- -u && pytest", 'npm "test"']
)
def test_allowed(command):
    assert is_allowed(command, ["pytest", "npm test"])


@pytest.mark.parametrize(
    "command",
    [
        *[
            "",
            "npm",
            "npm install",
            "pytest2",
            "./pytest",
            "X=1 pytest",
            "pytest && rm x",
            "pytest &&",
        ],
        *[
            "pytest; rm x",
            "pytest || rm x",
            "pytest | sh",
            "pytest & rm x",
            "pytest > x",
            "pytest\nrm x",
        ],
        *[
            "pytest $(rm x)",
            "pytest `rm x`",
            'pytest "$(rm x)"',
            "pytest <(rm x)",
            "pytest 'a",
            "pytest \\; x",
        ],
    ],
)
def test_not_allowed(command):
    assert not is_allowed(command, ["pytest", "npm test", ""])
