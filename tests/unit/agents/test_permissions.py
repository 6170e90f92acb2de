import pytest

from layered.agents.permissions import Action, Permissions, decide


def edit(path):
    return Action("edit", "Edit", (path,))


@pytest.mark.parametrize(
    ("action", "writing", "reading"),
    [
        pytest.param(edit("src/a.py"), "allow", "deny", id="edit-inside"),
        pytest.param(edit("../a.py"), "ask", "deny", id="edit-outside"),
        pytest.param(edit("link/a.py"), "ask", "deny", id="edit-through-a-link"),
        pytest.param(edit(".git/hooks/pre-commit"), "ask", "deny", id="edit-a-hook"),
        pytest.param(edit("workspace/layered.toml"), "ask", "deny", id="edit-the-settings"),
        pytest.param(Action("read", "Read", ("a.py",)), "allow", "allow", id="read-inside"),
        pytest.param(Action("read", "Read", ("~/.ssh/id",)), "ask", "deny", id="read-outside"),
        pytest.param(Action("command", "pytest -x"), "allow", "deny", id="allowed-command"),
        pytest.param(Action("command", "make | tail"), "allow", "deny", id="the-tasks-own-check"),
        pytest.param(Action("command", "make install"), "ask", "deny", id="other-command"),
        pytest.param(Action("other", "pytest"), "ask", "deny", id="a-tool-named-like-a-command"),
    ],
)
def test_decide(tmp_path, action, writing, reading):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    policies = (
        Permissions(tmp_path, "ask", only, ["pytest"], ["make | tail"]) for only in (False, True)
    )
    assert [decide(action, permissions) for permissions in policies] == [writing, reading]
