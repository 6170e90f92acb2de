#!/bin/sh
# What `make run` does: runs this workspace on a fresh scratch copy of the repository.
set -eu
demo=${1:-.demo}
rm -rf "$demo/project" "$demo/state"
mkdir -p "$demo/project"
cp -R .gitignore README.md docs layered templates workspace "$demo/project"
cd "$demo/project"
unset LAYERED_WORKSPACE
export LAYERED_STATE_HOME="$PWD/../state"
git init -q
git add -A
git -c user.name=demo -c user.email=demo@example.com -c commit.gpgsign=false \
    commit -q --no-verify -m "A copy for the demo"

layered add "Validate the project's own documents" --type verify --priority P2 \
    --check "python -m compileall -q layered" \
    --check "layered check workspace/session-state.md workspace/task-result.md" >/dev/null
layered run --trust

cat <<END

The agent wrote $demo/project/docs/modules.md and commands.md. The three files are:
  $demo/project/workspace/current-task.md
  $demo/project/workspace/task-result.md
  $demo/project/workspace/session-state.md
END
