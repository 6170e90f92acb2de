#!/bin/sh
# What `make run` does: runs this workspace's task on a fresh copy of the example project.
set -eu
demo=${1:-.demo}
rm -rf "$demo/project" "$demo/state"
mkdir -p "$demo"
sh workspace/example.sh "$demo/project"
cp workspace/current-task.md workspace/session-state.md "$demo/project/workspace"
cd "$demo/project"
unset LAYERED_WORKSPACE
export LAYERED_STATE_HOME="$PWD/../state"

layered run --trust

cat <<END

In attempt 1 the agent loosened the failing test, and said that it was done. The check passed.
layered ran the old test on the new code, and sent the task back. Attempt 2 is a real fix, and is
proven: the test fails without it, and passes with it.

END
git --no-pager diff -- dates.py test_dates.py
echo
echo "The evidence is in $demo/project/workspace/task-result.md. Next: docs/tutorial.md"
