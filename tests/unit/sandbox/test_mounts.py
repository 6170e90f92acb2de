"""Which variables a sandbox hides."""

import pytest

from layered.sandbox.mounts import hidden_variables
from layered.settings.schema import SandboxSettings


@pytest.mark.parametrize(
    ("settings", "hidden"),
    [
        ({}, ["SSH_AUTH_SOCK"]),
        ({"read": ["$SSH_AUTH_SOCK"]}, []),
        ({"hide": ["$SHOP_?"]}, ["SHOP_1", "SSH_AUTH_SOCK"]),
        ({"hide": ["$SSH_*"], "read": ["$SSH_AUTH_SOCK"]}, ["SSH_AUTH_SOCK"]),
    ],
)
def test_hidden_variables(settings, hidden):
    variables = ["PATH", "SHOP_1", "SSH_AUTH_SOCK"]
    assert hidden_variables(variables, SandboxSettings(**settings), []) == hidden
