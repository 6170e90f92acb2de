"""Steps that the tests of git's corner cases share."""

from tests.support.project import wait_for

# Sets $name to the task's title.
NAME = 'name=$(printf "%s" "$PROMPT" | sed -n "s/^# Task: //p" | head -1); '
# The agent stops here until the test has acted.
PAUSE = "touch $NOTES/paused; until test -f $NOTES/go; do sleep 0.02; done; "
SAY_DONE = "; echo Status: done"


def run_while(project, action, *options, code=0):
    """Start a parallel run, act while its agent is paused, and let the run end."""
    run = project.start("run", "--jobs", "2", *options)
    wait_for((project.notes / "paused").exists)
    action()
    (project.notes / "go").touch()
    project.finish(run, code)
    return project.note("background")


def commit_file(project, name, text="x\n", message=None):
    project.write(name, text)
    project.git("add", "--", name)
    project.git("commit", "-qm", message or name)


def files_on(project, ref="HEAD"):
    return project.git("-c", "core.quotePath=false", "ls-tree", "-r", "--name-only", ref).split(
        "\n"
    )[:-1]


def problems(project, task):
    return "\n".join(row["problem"] for row in project.result(task)["problems"])


def reason(project, task):
    return project.result(task)["options"].get("reason")


def trees(project):
    return sorted(project.home.glob("layered-worktrees/*/tree-*"))
