"""A remote's forge, and what agent text may do there."""

import pytest

from layered.contracts.escape import inert
from layered.errors import LayeredError
from layered.forge.address import address_of
from layered.settings.schema import ForgeSettings


@pytest.mark.parametrize(
    ("remote", "settings", "api"),
    [
        ("git@github.com:a/b.git", {}, "https://api.github.com"),
        ("https://me:secret@github.com/a/b/", {}, "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/a/b.git", {}, "https://api.github.com"),
        ("https://firm.ghe.com/a/b", {}, "https://api.firm.ghe.com"),
        ("git@git.example:a/b", {"kind": "github"}, "https://git.example/api/v3"),
        ("https://codeberg.org/a/b.git", {}, "https://codeberg.org/api/v1"),
        ("http://box:3000/git/a/b.git", {"kind": "forgejo"}, "http://box:3000/git/api/v1"),
        (
            "ssh://git@box:2222/a/b",
            {"kind": "gitea", "url": "http://box:3000/"},
            "http://box:3000/api/v1",
        ),
    ],
)
def test_the_address(remote, settings, api):
    address = address_of(remote, ForgeSettings(**settings))
    assert (address.api, address.repository) == (api, "a/b")


@pytest.mark.parametrize("remote", ["/srv/git/a/b.git", "https://github.com.example/a/b"])
def test_no_token_goes_to_a_host_by_guess(remote):
    with pytest.raises(LayeredError, match=r"\[forge\]"):
        address_of(remote, ForgeSettings())


@pytest.mark.parametrize(
    "active",
    ["@ann", "#12", "a/b#12", "GH-12", "!12", "/issues/12", "&commat;", "&#64;", "<img", "![x]"],
)
def test_agent_text_is_inert_and_reads_the_same(active):
    text = f"fixes {active}"
    assert (active in inert(text), inert(text).replace("\u2060", "")) == (False, text)
