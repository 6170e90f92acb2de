#!/bin/sh
# Makes the example project in a new folder: a git repository with one failing test.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir "$1" "$1/workspace"
cd "$1"
cp "$here"/example/*.py .
cp "$here/layered.toml" "$here/stand_in.py" workspace
echo __pycache__ > .gitignore
git init -q
git symbolic-ref HEAD refs/heads/main
git config user.name >/dev/null || git config user.name Example
git config user.email >/dev/null || git config user.email example@example.com
git add -A
git -c commit.gpgsign=false commit -q --no-verify -m "Read years"
