"""The four rules of landing hold under any mix of what agents and users do to git.

A seeded state machine starts tasks with habits, acts as the user while their agents are paused,
lets them go, and holds the repository against books of its own. `make chaos` runs more of it.
"""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from layered.store.workspace import Workspace
from tests.support.project import Project, wait_for
from tests.support.repository import NAME, commit_file, files_on, trees

IS_CHAOS = "CHAOS_PART" in os.environ
# What an agent does once it has written its file, $name.
HABITS = {
    "nothing": ":",
    "commits": "git add -A; git commit -qm mine",
    "branches": "git checkout -qb b-$name-$$; git add -A; git commit -qm mine",
    "commits and resets": "git add -A; git commit -qm mine; git reset -q HEAD~",
    "stages and changes": "echo draft > $name; git add $name; echo $name > $name",
    "starts a bisect": "git bisect start > /dev/null",  # It prints a `status:` line of its own.
    "nests a repository": "rm $name; git init -q $name; echo $name > $name/inner",
    "leaves ignored files": "touch $name.log",
    "edits the shared file": "echo $name >> shared",
}
AGENT = (
    NAME
    + "touch $NOTES/$name.paused; until test -f $NOTES/$name.go; do sleep 0.02; done; "
    + "rm -rf $name; echo $name > $name; . $NOTES/$name.habit; echo Status: done"
)


class GitLife(RuleBasedStateMachine):
    @initialize()
    def begin(self):
        self.folder = tempfile.TemporaryDirectory()
        self.project = project = Project(Path(self.folder.name), may_fork=True)
        project.env["LAYERED_STATE_HOME"] = str(project.home / ".local/state/layered")
        project("init")
        project.agent(AGENT)
        project.write(".git/info/exclude", "*.log\nworkspace\n")
        commit_file(project, "shared", "start\n")
        self.ws = Workspace(project.ws)
        self.branch, self.count = "main", 0
        self.tasks, self.paused, self.failed = {}, [], []
        self.landed, self.users, self.dropped, self.edits = set(), [], set(), set()
        self.is_dirty = False
        project.start("run", "--watch", "--jobs", 3)

    def teardown(self):
        if hasattr(self, "project"):
            self.project.close()
            self.folder.cleanup()

    def fresh_name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def is_gathering(self):
        return bool(
            self.project.git("branch", "--no-merged", "HEAD", "--list", "layered/integration*")
        )

    def target(self):
        """The user's branch, or the integration branch while that is ahead of it."""
        ahead = self.project.git("branch", "--no-merged", "HEAD", "--list", "layered/integration*")
        return ahead.strip() or "HEAD"

    # The agents

    @precondition(lambda self: len(self.paused) < 3)
    @rule(habit=st.sampled_from(sorted(HABITS)), passes=st.sampled_from([True, True, False]))
    def start_a_task(self, habit, passes):
        name = self.fresh_name("t")
        (self.project.notes / f"{name}.habit").write_text(HABITS[habit])
        check = f"test -e {name} -a -f $NOTES/{name}.passes && git rev-parse HEAD^{{tree}} >> $NOTES/{name}.trees"
        if passes:
            (self.project.notes / f"{name}.passes").touch()
        self.tasks[name] = self.project.add(
            name, "--check", check, "--attempts", "4" if passes else "1"
        )
        wait_for((self.project.notes / f"{name}.paused").exists)
        self.paused.append((name, passes))

    @precondition(lambda self: self.paused)
    @rule(count=st.integers(1, 3))
    def let_agents_finish(self, count):
        going, self.paused = self.paused[:count], self.paused[count:]
        for name, _ in going:
            (self.project.notes / f"{name}.go").touch()
        for name, passes in going:
            self.expect_ending(name, passes)

    def expect_ending(self, name, passes):
        entry = wait_for(lambda: self.ws.refresh().ended.get(self.tasks[name]), 60)
        # Rule 4: the agent is blamed only for its own work.
        assert (entry.status == "done") == passes, entry
        if not passes:
            self.failed.append(name)
            return
        self.landed.add(name)
        before, after = entry.landed
        # Rule 2: only its own change lands.
        changed = self.project.git("diff", "--name-only", before, after).split()
        assert set(changed) <= {name, f"{name}/inner", "shared", f"{name}-edit"}
        # Rule 1: its check passed on a tree that the target really had, at or after its landing.
        later = self.project.git("log", "--format=%T", f"{before}..{self.target()}").split()
        assert set(later) & set(self.project.note(f"{name}.trees").split())

    # The user

    @rule()
    def commit(self):
        self.users.append(name := self.fresh_name("u"))
        commit_file(self.project, name)

    @precondition(lambda self: self.users)
    @rule()
    def drop_the_last_commit(self):
        is_on_top = self.project.git("log", "-1", "--format=%s").strip() == self.users[-1]
        if is_on_top and not self.is_gathering():
            self.project.git("reset", "-q", "--keep", "HEAD~")
            self.dropped.add(self.users.pop())

    @precondition(lambda self: not self.is_dirty)
    @rule()
    def edit_without_committing(self):
        with (self.project.root / "shared").open("a") as shared:
            shared.write("the user's\n")
        self.is_dirty = True

    @precondition(lambda self: self.is_dirty)
    @rule()
    def put_that_back_and_merge(self):
        self.project.git("checkout", "-q", "shared")
        self.is_dirty = False
        if self.is_gathering():
            self.project.git("merge", "-q", "--no-edit", self.target())

    @precondition(lambda self: self.branch == "main")
    @rule()
    def rename_the_branch(self):
        self.branch = "master"
        self.project.git("branch", "-m", self.branch)

    @rule()
    def collect_garbage(self):
        self.project.git("gc", "-q", "--prune=now")

    @precondition(lambda self: self.failed and len(self.paused) < 3)
    @rule()
    def edit_a_failed_tasks_tree_and_retry(self):
        name = self.failed.pop()
        (tree,) = (tree for tree in trees(self.project) if (tree / name).exists())
        (tree / f"{name}-edit").write_text("x")
        self.edits.add(f"{name}-edit")
        (self.project.notes / f"{name}.passes").touch()
        self.project("retry", self.tasks[name])
        self.expect_ending(name, True)

    @invariant()
    def the_rules_hold(self):
        if not hasattr(self, "project"):
            return
        project = self.project
        on_target = {
            path.split("/")[0] for ref in ("HEAD", self.target()) for path in files_on(project, ref)
        }
        assert on_target == {"README.md", "shared", *self.landed, *self.users, *self.edits}
        for name in self.failed:  # Rule 3: what has not landed is kept.
            kept = files_on(project, f"layered/{self.tasks[name]}")
            assert name in {path.split("/")[0] for path in kept}
        assert ("the user's" in (project.root / "shared").read_text()) == self.is_dirty
        assert project.git("stash", "list") == ""
        assert not self.ws.refresh().requests


TestGitLife = pytest.mark.timeout(3000 if IS_CHAOS else 600)(GitLife.TestCase)
TestGitLife.settings = settings(
    max_examples=40 if IS_CHAOS else 3,
    stateful_step_count=25 if IS_CHAOS else 12,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],  # Shrinking real runs would take hours.
    suppress_health_check=list(HealthCheck),
)
