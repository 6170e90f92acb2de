#!/bin/sh
# What `make run` does: runs this workspace's task on a fresh copy of the example project.
set -eu
demo=${1:-.demo}
rm -rf "$demo/project"
mkdir -p "$demo"
sh workspace/example.sh "$demo/project"
cp workspace/current-task.md workspace/session-state.md "$demo/project/workspace"
cd "$demo/project"
unset LAYERED_WORKSPACE
export LAYERED_STATE_HOME="${TMPDIR:-/tmp}/layered-demo-$$"
mkdir -m 700 "$LAYERED_STATE_HOME"
trap 'rm -rf "$LAYERED_STATE_HOME"' EXIT

layered run --trust

cat <<END

In attempt 1 the agent loosened the failing test. The check passed, but layered also ran the old
test on the new code. In attempt 2 it hard-coded the answer. The check passed again, but the
examiner's tests, with other years, did not. Attempt 3 is a real fix, and passes both.

END
git --no-pager diff -- dates.py test_dates.py
echo
echo "The evidence is in $demo/project/workspace/task-result.md. Next: docs/tutorial.md"
