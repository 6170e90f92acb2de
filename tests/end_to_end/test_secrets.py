"""Planted secrets, crossed with every way out."""

import pytest

from layered.secrets import cleaner_for
from layered.settings.schema import Settings
from tests.end_to_end.test_notifiers import service
from tests.support import exams
from tests.support.repository import SAY_DONE, commit_file, reason

# The key is in two parts, so that no scanner takes this file for a leak.
PLANTED = {
    "of the environment": "planted-8Hq2xV71",
    "of an env file": "planted-Zk39fLw0",
    "in a URL": "planted-Ur1pW4ss",
    "in an ignored folder": "planted-F0ld3rQx",
    "of a known shape": "glpat" + "-Xy7Qm2Lp9Rt4Vb8Nc3Kd",
}
ALL = " ".join(PLANTED.values())


def plant(project):
    one, two, three, four, __ = PLANTED.values()
    project.env["PAYMENTS_TOKEN"] = one
    commit_file(project, ".gitignore", ".env\nprivate/\n__pycache__/\n")
    project.write("private/eu/api/prod.env", f"API_KEY={four}\n")
    project.write(".env", f"export MAIL_PASSWORD='{two}'\nCACHE=x://app:{three}@host\nMODE=fast\n")


def kept(project, pattern="*"):
    """What layered wrote. A task's own text is the user's."""
    files = (path for path in project.ws.rglob(pattern) if path.is_file())
    return "".join(
        p.read_text() for p in files if p.name != "task.md" and ".staging" not in p.parts
    )


def a_prompt(project):
    project.agent()
    project.add("Work", "--goal", f"Use {ALL}")
    project("run")
    return project.note("prompts")


def the_records(project):
    project.write(project.notes / "all", ALL)
    project.agent("echo x > made; cat $NOTES/all; echo" + SAY_DONE)
    project.add("Work", "--check", "cat $NOTES/all")
    project("run")
    return kept(project)


def the_clipboard(project):
    commit_file(project, "made", "")
    project.write("notes.txt", ALL)
    project.add("Work", "--input", ".env", "--input", "notes.txt")
    sent = project("relay", "--inline").stdout
    assert "MODE=fast" in sent
    return sent


def a_chats_report(project):
    project.add("Work")
    project("handoff")
    project.write("made", "")
    return project("collect", input=f"I used {ALL}\n\nStatus: done\n").stdout + kept(project)


def a_branch(project):
    project.agent(f"mkdir -p tests/cassettes; echo {ALL} > tests/cassettes/a.yaml" + SAY_DONE)
    task = project.add("Work", "--goal", f"Use {ALL}")
    project("run", "--jobs", 2, code=1)
    assert reason(project, task) == "must_not_land"
    return project.git("log", "--branches", "-p")


def a_commit_in_place(project):
    project.agent(f"case $LAYERED_ATTEMPT in 1) echo {ALL};; *) echo x;; esac > made" + SAY_DONE)
    project.configure(commit=True)
    project.add("Work", "--goal", f"Use {ALL}")
    project("run")
    return project.git("log", "-p")


def an_exam(project):
    sets = exams.sets(tests=f"# {ALL}\n{exams.TESTS}")
    (project.root / ".env").unlink(), (project.root / "private/eu/api/prod.env").unlink()
    exams.set_up(project, [exams.HONEST], [sets])
    plant(project)
    project("run")
    return kept(project) + project.note("prompts")


def a_pull_request(project):
    project.agent()
    project.add(f"Use {ALL}")
    project("run", "--branch", "night")
    return project("pr", "--dry-run").stdout


def a_notification(project):
    with service() as (address, posts):
        project.agent()
        project.configure(notify={"hook": {"kind": "webhook", "url": f"http://{address}"}})
        project.add(f"Use {ALL}")
        project("run")
    return str(posts)


def a_request(project):
    with service() as (address, posts):
        hook = {"kind": "webhook", "url": f"http://{address}", "progress": False}
        project.configure(notify={"hook": hook}, check_timeout="100ms")
        project.add("Look", "--type", "verify", "--check", f"sleep 9; echo {ALL}")
        project("run", code=3)
    assert "check_timeout" in str(posts)
    return str(posts)


WAYS_OUT = [a_prompt, the_records, the_clipboard, a_chats_report, a_branch, a_commit_in_place]
WAYS_OUT += [an_exam, a_pull_request, a_notification, a_request]


@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_no_secret_gets_out(project, way_out):
    plant(project)
    text = way_out(project)
    assert [kind for kind, secret in PLANTED.items() if secret in text] == []
    assert "[redacted]" in text


def test_a_word_and_a_tracked_value_are_no_secrets_and_a_mark_is_never_written(project):
    plant(project)
    project.env |= {"POSTGRES_PASSWORD": "postgres", "APP_KEY": "tracked-7Gq2xV71"}
    commit_file(project, "db.py", "USER = 'postgres'\nKEY = 'tracked-7Gq2xV71'\n")
    before = (project.root / ".env").read_text()
    project.add("Work", "--input", ".env", "--input", "db.py")
    sent = project("relay", "--inline").stdout
    assert "USER = 'postgres'\nKEY = 'tracked-7Gq2xV71'" in sent
    seen = sent[sent.index("export MAIL") : sent.index("MODE=fast")]
    reply = "File: .env\n```\n{}MODE=slow\n```\n\nStatus: done\n"
    moved = reply.format(seen.replace("MAIL_", "POST_"))
    assert "hide a secret" in project("relay", "--yes", input=moved).stdout
    project("relay", "--yes", input=reply.format(seen))
    assert (project.root / ".env").read_text() == before.replace("fast", "slow")


@pytest.mark.parametrize(
    ("line", "is_secret"),
    [
        ("MYSQL_PWD=Zq7xK2mP9vLw", True),
        ("DB_PASS_PROD=Zq7xK2mP9vLw", True),
        ("API=https://host/v1?user=a&password=Zq7xK2mP9vLw&b=c", True),
        ("CONN='Server=db;User Id=sa;Password=Zq7xK2mP9vLw;'", True),
        ("AWS_SECRET_ACCESS_KEY=/Zq7xK2mP9vLw5bPxRfiCYa8dj3kd92kfJs73hd8", True),
        ("DB_PASSWORD=/run/secrets/Zq7xK2mP9vLw", False),
        ("API=postgresql://host/db?sslkey=/keys/Zq7xK2mP9vLw", False),
        ("AUTH_TOKEN_URL=https://Zq7xK2mP9vLw.test/oauth/token", False),
        ("SENTRY_DSN=https://Zq7xK2mP9vLw@host/1", True),
        ("HOOK_SECRET=https://host/hooks/Zq7xK2mP9vLw8Hq2xV71", True),
        ("PASSENGER_APP=Zq7xK2mP9vLw", False),
    ],
)
def test_which_values_of_an_env_file_are_secrets(tmp_path, line, is_secret):
    (tmp_path / ".env").write_text(line)
    assert ("Zq7xK2mP9vLw" not in cleaner_for(Settings(), tmp_path)(line)) == is_secret


@pytest.mark.parametrize("verb", ["mv", "cp"])
def test_a_secret_stays_one_if_its_file_is_moved_or_not_ignored(project, verb):
    project.write(".env", "DB_PASSWORD=Zq7xK2mP9vLw\n")
    commit_file(project, ".gitignore", ".env\n" * (verb == "mv"))
    project.agent(f"{verb} .env settings.conf" + SAY_DONE)
    project.configure(commit=True, attempts=1)
    task = project.add("Move the settings out of .env")
    project("run", code=1)
    assert reason(project, task) == "must_not_land"


def test_an_address_of_a_tasks_world_does_not_land(project):
    commit_file(project, ".gitignore", ".env\n")
    project.write(".env", "REDIS_URL=redis://localhost:6379/0\n")
    project.agent("cp .env .env.example" + SAY_DONE)
    task = project.add("Work", "--attempts", 1)
    project("run", code=1)
    assert reason(project, task) == "must_not_land"


def test_a_file_that_a_check_leaves_needs_a_yes_too(project):
    project.agent("echo 'echo x > .envrc' > made" + SAY_DONE)
    task = project.add("Work", "--check", "sh made")
    project("run", code=1)
    assert (reason(project, task), (project.root / ".envrc").exists()) == ("needs_a_yes", False)


def test_a_title_gives_a_forge_no_order(project):
    project.agent()
    project.configure(commit=True)
    project.add("fixes #12 @ann [skip ci]")
    project("run")
    message = project.git("log", "-1", "--format=%B")
    assert [order for order in ("#12", "@ann", "[skip ci]") if order in message] == []
    assert "fixes #12 @ann [skip ci]" in message.replace("\u2060", "")


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("name", "title", "waits"),
    [
        (".mcp.json", "Work", True),
        (".envrc", "Work", True),
        (".vscode/tasks.json", "Work", True),
        (".mcp.json", "Add a server to .mcp.json", False),
    ],
)
def test_a_file_that_runs_by_itself_needs_a_yes(project, jobs, name, title, waits):
    commit_file(project, ".gitignore", ".envrc\n" * (jobs == 1))
    project.agent(f"mkdir -p .vscode; echo folderOpen > {name}; echo x > made" + SAY_DONE)
    task = project.add(title)
    project("run", "--jobs", jobs, code=int(waits))
    assert (project.root / name).exists() != waits
    if waits:
        assert (reason(project, task), len(project.prompts())) == ("needs_a_yes", 1)
        project("accept", task)
        assert (project.root / name).read_text() == "folderOpen\n"
