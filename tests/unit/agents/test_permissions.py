import pytest

from layered.agents.permissions import Action, Permissions, decide, grants_for, what_is_allowed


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


@pytest.mark.parametrize(
    ("command", "decision"),
    [
        ("cd sub && pytest -q 2>&1 | tail -5", "allow"),
        ("python3 -m pytest -q tests/test_*.py", "allow"),
        ("CI=1 timeout 60 .venv/bin/pytest 'tests/a.py::b[1]'; echo done", "allow"),
        ("rg -n 'x|y' . ; grep -rn x . 2>/dev/null | head -5", "allow"),
        (
            "ls -la && cat a.py && sed -n '1,20p' a.py && find . -name '*.py' && git diff --stat",
            "allow",
        ),
        ("node check.js 2>&1 | tail", "allow"),
        ("node check.js --deploy", "ask"),
        ("pytest > out.txt", "ask"),
        ("pytest & rm x", "ask"),
        ("pytest\nrm x", "ask"),
        ("pytest $(rm x)", "ask"),
        ('pytest "`rm x`"', "ask"),
        ("pytest | sh", "ask"),
        ("PATH=. pytest", "ask"),
        ("cd .. && pytest", "ask"),
        ("cd && cat .ssh/id", "ask"),
        ("cat ~/.ssh/id", "ask"),
        ("cat link/secret", "ask"),
        ("cat .*/secret", "ask"),
        ("grep -f/etc/passwd x", "ask"),
        ("find . -delete", "ask"),
        ("sed -i s/a/b/ a.py", "ask"),
        ("sed -n 1p -i a.py", "ask"),
        ("sort -o a.py a.py", "ask"),
        ("rg --pre sh x", "ask"),
        ("git diff --output=a.py", "ask"),
        ("git -c core.pager=x log", "ask"),
        ("git stash", "ask"),
        ("git grep -nO'touch x' a", "ask"),
        ("git grep --op='touch x' a", "ask"),
        ("git --no-pager diff --stat -- a.py; git branch --show-current;", "allow"),
    ],
)
def test_commands_as_models_type_them(tmp_path, command, decision):
    (tmp_path / "link").symlink_to(tmp_path.parent)
    permissions = Permissions(tmp_path, "ask", False, ["pytest"], ["node check.js"])
    assert decide(Action("command", command), permissions) == decision


@pytest.mark.parametrize(
    ("action", "grants", "also", "still_asks"),
    [
        (
            Action("command", "npm install a | tail"),
            ["run npm install …"],
            "npm install b",
            "npm publish",
        ),
        (
            Action("command", "rm -rf build"),
            ["run rm -rf build"],
            "cd sub && rm -rf build",
            "rm -rf src",
        ),
        (Action("command", "echo $A > b"), ["run echo $A > b"], "echo $A > b", "echo $A > c"),
    ],
)
def test_always_allows_the_same_kind_of_command_and_no_more(
    tmp_path, action, grants, also, still_asks
):
    assert grants_for(action, Permissions(tmp_path, "ask", False, [], [])) == grants
    granted = Permissions(tmp_path, "ask", False, [], [], grants)
    assert [decide(Action("command", text), granted) for text in (also, still_asks)] == [
        "allow",
        "ask",
    ]
    assert grants[0].removeprefix("run ") in what_is_allowed(granted)


def test_leaving_a_sandbox_is_asked_each_time_also_for_an_allowed_command(tmp_path):
    permissions = Permissions(tmp_path, "ask", False, ["pytest"], ["pytest"], ["run pytest …"])
    assert decide(Action("escape", "pytest"), permissions) == "ask"
    assert grants_for(Action("escape", "pytest"), permissions) == []
