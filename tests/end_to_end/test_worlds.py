"""Each tree has its own database and ports, and the user's database is only ever read."""

import re
import subprocess
from contextlib import closing

import pytest

from tests.end_to_end.test_strangers import STRANGER
from tests.support import databases, exams
from tests.support.project import wait_for
from tests.support.real_clis import add_sandbox, add_srt
from tests.support.repository import NAME, PAUSE, SAY_DONE, problems

ALL = "SELECT text FROM notes"
WIPE = 'python sql.py "DELETE FROM notes"'
SEES_THE_USERS = f'python sql.py "{ALL}" | grep -q mine'


@pytest.fixture(scope="module")
def postgres():
    with closing(databases.Postgres()) as server:
        yield server


@pytest.fixture(scope="module")
def mariadb():
    with closing(databases.MariaDB()) as server:
        yield server


@pytest.fixture
def sqlite(project):
    return databases.SQLite(project.root)


def boxed_agent(project, script, **settings):
    (path := project.notes / "mine.sh").write_text(f"cat > /dev/null; {script}")
    mine = {"kind": "command", "command": ["sh", str(path)], "permissions": "sandbox"}
    project.configure(agents={"mine": mine}, **settings)


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "sqlite"])
def test_lanes_migrate_their_own_copies_while_the_dev_server_is_connected(project, request, kind):
    database = request.getfixturevalue(kind)
    databases.use(project, database)
    before = database.names()
    migrate = 'for f in *.sql; do test ! -f $f || python sql.py "$(cat $f)" || exit 1; done'
    project.agent(
        NAME
        + f"{SEES_THE_USERS} || exit 1; {WIPE}; "
        + 'echo "CREATE TABLE $name (n int)" > $name.sql; '
        + 'echo "$PORT $LAYERED_PORT $LAYERED_WORLD $(grep PORT .env)" >> $NOTES/worlds; '
        + "until test $(wc -l < $NOTES/worlds) = 2; do sleep 0.05; done"
        + SAY_DONE
    )
    project.configure(
        worktree={"setup": [migrate], "teardown": ["echo $LAYERED_WORLD >> $NOTES/ended"]},
        checks={"always": [f'test "$CI" = true && {SEES_THE_USERS} && {WIPE}']},
    )
    check = 'sh $NOTES/alone.sh; python sql.py "SELECT n FROM {}"'
    (project.notes / "alone.sh").write_text(
        "cd $NOTES; mkdir $LAYERED_WORLD || echo both >> clashes; sleep 0.2; rm -r $LAYERED_WORLD"
    )
    tasks = [project.add(name, "--check", check.format(name)) for name in "ab"]
    with subprocess.Popen(database.client("shop"), stdin=subprocess.PIPE):
        project("run", "--jobs", 2)
    assert [project.result(task)["options"]["proof"] for task in tasks] == ["proven"] * 2
    one, other = (line.split() for line in project.note("worlds").splitlines())
    assert one[0] == one[1] == one[3].removeprefix("PORT=")
    assert abs(int(one[0]) - int(other[0])) >= 10
    assert one[2] != other[2]
    assert not project.note("clashes")
    assert {one[2], other[2]} <= set(project.note("ended").split())
    assert database.sql(ALL, "shop") == ["mine"]
    assert database.names() == before


@pytest.mark.parametrize("place", ["sandbox", "closed network", "no sandbox"])
def test_work_on_one_lane_cannot_reach_the_users_database(project, postgres, place):
    databases.use(project, postgres)
    env = (project.root / ".env").read_text()
    script = f"{SEES_THE_USERS} && {WIPE} && pwd > where" + SAY_DONE
    if place == "no sandbox":
        project.agent(script)
    elif place == "sandbox":
        add_sandbox(project)
        boxed_agent(project, script)
    else:
        add_srt(project)
        boxed_agent(project, script, sandbox={"network": ["packages"]})
    task = project.add("Edit .env", "--check", f"{SEES_THE_USERS} && {WIPE} && test -f where")
    said = project("run").stderr
    assert place == "no sandbox" or "do not land: `.env`" in problems(project, task)
    is_in_place = (project.root / "where").read_text().strip() == str(project.root)
    assert is_in_place == (place != "no sandbox") == (".env names a database" not in said)
    assert postgres.sql(ALL, "shop") == ["mine"]
    assert (project.root / ".env").read_text() == env


def test_an_exam_runs_in_worlds_too(project, postgres):
    databases.use(project, postgres)
    wiping = exams.TESTS + f"\nimport os\nassert not os.system({WIPE!r})\n"
    task = exams.set_up(project, [exams.HONEST], [exams.sets(tests=wiping)])
    assert project.git("ls-files", ".env")
    project("run")
    assert project.states() == {task: "done"}
    assert postgres.sql(ALL, "shop") == ["mine"]


@pytest.mark.parametrize("place", ["sandbox", "no sandbox"])
def test_an_env_file_in_git_can_be_edited_and_never_leads_to_the_users_database(
    project, postgres, place
):
    databases.use(project, postgres)
    project.write(".gitignore", "")
    project.commit()
    env = (project.root / ".env").read_text()
    edit = "sed -i s,postgresql:,postgres:, .env; echo NEW=1 >> .env"
    script = f"{edit}; git stash; git checkout .; {SEES_THE_USERS} && {WIPE}" + SAY_DONE
    if place == "sandbox":
        add_sandbox(project)
        boxed_agent(project, script)
    else:
        project.agent(script)
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\ngit checkout .; git add -u; {WIPE}\n")
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.configure(checks={"always": [f"{WIPE} && git diff --exit-code"]})
    task = project.add("Add a setting", "--check", f"{WIPE} && grep NEW .env")
    project("run")
    assert project.result(task)["options"]["proof"] == "proven"
    assert postgres.sql(ALL, "shop") == ["mine"]
    assert (project.root / ".env").read_text() == env.replace(
        "postgresql:", "postgres:"
    ) + "NEW=1\n"
    history = project.git("log", "--all", "--patch", "--", ".env")
    assert set(re.findall(r"\d/(\w+)$|PORT=(\d+)", history, re.M)) == {("shop", ""), ("", "3000")}


def test_work_that_a_stranger_did_in_place_is_checked_in_a_world(project, postgres):
    databases.use(project, postgres)
    project.configure(language="zh")
    task = project.add("Work", "--check", f"{SEES_THE_USERS} && {WIPE} && test -s done.txt")
    project.start("-c", STRANGER, program="sh")
    project("lead")
    assert project.result(task)["options"]["proof"] == "proven"
    assert postgres.sql(ALL, "shop") == ["mine"]


def test_a_world_ends_after_kill_9(project, postgres):
    databases.use(project, postgres)
    before = postgres.names()
    project.agent(PAUSE)
    project.configure(worktree={"teardown": ["echo ended >> $NOTES/ended"]})
    project.add()
    run = project.start("run")
    wait_for((project.notes / "paused").exists)
    assert len(postgres.names() - before) == 2
    run.kill()
    wait_for(lambda: postgres.names() == before, 60)
    assert project.note("ended")


@pytest.mark.parametrize("why", ["another host", "no copy can be made"])
def test_a_database_that_cannot_be_copied_is_withheld(project, postgres, why):
    postgres.sql("DROP ROLE IF EXISTS weak; CREATE ROLE weak LOGIN PASSWORD 'pass-word-1'")
    url = postgres.url().replace("app:", "weak:")
    databases.use(
        project, postgres, url.replace("127.0.0.1", "db.invalid") if "host" in why else url
    )
    project.agent("cp .env $NOTES/env; echo $DATABASE_URL >> $NOTES/env; touch x" + SAY_DONE)
    project.configure(checks={"always": ['python sql.py "SELECT 1"']})
    project.add()
    said = project("run", "--unattended", code=None)
    assert why in said.stdout + said.stderr
    assert 'shared = ["DATABASE_URL"]' in said.stdout + said.stderr
    assert not project.prompts()

    project.configure(checks={"always": ["true"]})
    project("run")
    assert project.note("env").count("withheld-by-layered") == 2
    assert str(postgres.port) not in project.note("env")


def test_a_service_that_the_user_shares_is_given_as_it_is(project, postgres):
    databases.use(project, postgres)
    project.agent(f"{WIPE}; touch x" + SAY_DONE)
    project.configure(worktree={"shared": ["DATABASE_URL"]})
    project.add()
    project("run")
    assert postgres.sql(ALL, "shop") == []
