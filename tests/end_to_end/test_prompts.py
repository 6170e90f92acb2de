"""What the planner and the workers of a goal are told."""

AGENT = r"""
task() { printf '# Task: %s\n## Metadata\n%s\n## Goal\nDo it.\n## Criteria\n- [ ] `$ %s`\n\n' "$1" "$2" "$3"; }
case "$LAYERED_ROLE $PROMPT" in
"plan "*"0 ended"*)
  task "First try" "- **Attempts**: 1" "sh check.sh"; echo "Goals: open";;
"plan "*"1 ended"*)
  task "Second try" "- **Replaces**: $(cat "$NOTES/first")" "test -f b.txt"
  task "A sibling" "" "test -f c.txt"; echo "Goals: open";;
"plan "*) echo "Goals: met";;
*"# Task: First try"*)
  echo "$LAYERED_TASK_ID" > "$NOTES/first"; touch half.txt
  printf 'Status: done\n## Summary\nI tried caching.\n## Next steps\n- Lesson: the tests need TZ=UTC\n';;
*"# Task: Second try"*) touch b.txt; echo "Status: done";;
*) touch c.txt; echo "Status: done";;
esac
"""


def test_a_replacement_and_the_planner_learn_from_a_failure(project):
    project.agent(AGENT)
    project.configure(allow_commands=["sh", "test"], checks={"always": ["test -f README.md"]})
    project.write("check.sh", "echo expected-$((6*7)); exit 1\n")
    project.commit()

    project("run", "Speed the importer up", "--jobs", 2)

    plans = [text for text in project.prompts() if "You are the planner" in text]
    (replacement,) = [text for text in project.prompts() if "# Task: Second try" in text]
    assert len(plans) == 3
    for told in (
        "expected-42",
        "git worktree",
        "`test -f README.md` is run for every task",
        "TZ=UTC",
    ):
        assert told in plans[1]
    first = project.note("first").strip()
    for told in "Speed the importer up", "A sibling", "worktree of your own", "I tried caching.":
        assert told in replacement
    for told in (
        "expected-42",
        "`half.txt`",
        f"`git show layered/{first}`",
        "- the tests need TZ=UTC",
    ):
        assert told in replacement
