"""Which variables a sandbox hides, and what srt is told."""

import json

import pytest

from layered.sandbox import srt
from layered.sandbox.mounts import Bounds, hidden_variables
from layered.sandbox.refusals import refusals_in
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


def test_on_a_mac_srt_allows_loopback_and_certificate_checks(tmp_path, monkeypatch):
    monkeypatch.setattr(srt, "IS_LINUX", False)
    monkeypatch.setattr("layered.sandbox.mounts.caches", list)
    variables = {"HOME": str(tmp_path)}
    words = srt.prefix(Bounds(tmp_path), SandboxSettings(network=[]), variables, [])
    (given,) = (word for word in words if word.startswith("LAYERED_SRT="))
    settings = json.loads(given.partition("=")[2])["settings"]
    assert settings["network"]["allowLocalBinding"]
    assert settings["enableWeakerNetworkIsolation"]


@pytest.mark.parametrize("said", ["sh: 1: out/x.js: Read-only file system", "EROFS, open 'out/x'"])
def test_a_refusal_of_a_relative_path_names_its_line(tmp_path, said):
    (tmp_path / "out").mkdir()
    bounds = Bounds(tmp_path, write=[tmp_path], read=[tmp_path / "out"])
    found = refusals_in(said, bounds, SandboxSettings(), {"HOME": str(tmp_path)})
    assert found == ['write = ["~/out"]']
