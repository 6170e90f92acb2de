"""A night of 40 tasks in which most things that can go wrong do. The page is tried on it."""

from tests.end_to_end.test_discussion import reply

SOURCE = '''"""Dates, as people type them in a ledger."""


def parse_year(text):
    """The year in `text`. Two digits mean this century."""
    return int(text)


def is_leap(year):
    return year % 4 == 0
'''
TESTS = """from dates import is_leap, parse_year


def test_four_digits():
    assert parse_year("1999") == 1999


def test_two_digits():
    assert parse_year("26") == 2026


def test_a_century_is_no_leap_year():
    assert not is_leap(1900)
"""
AGENT = r"""
title=$(echo "$PROMPT" | sed -n 's/^# \(Task\|任务\): //p' | head -1)
case "$PROMPT" in
  "You are the planner"*) cat $NOTES/plan; echo "Goals: open" > $NOTES/plan; exit;;
  *"You take part in a discussion"*) cat $NOTES/$STANCE; exit;;
esac
case "$title" in
  Read\ two*)
    test $LAYERED_ATTEMPT = 1 && sed -i 's/return int(text)/return 2000 + int(text)/' dates.py
    test $LAYERED_ATTEMPT = 2 && sed -i 's/return 2000 + int(text)/year = int(text)\n    return year + 2000 if year < 100 else year/' dates.py
    grep -q zero test_dates.py || printf '\n\ndef test_a_leading_zero():\n    assert parse_year("07") == 2007\n' >> test_dates.py
    printf 'Two-digit years now fall in this century.\n\n- `parse_year("26")` gives **2026**\n- four digits are left alone\n\n';;
  Fix\ leap*) sed -i 's/assert not is_leap(1900)/assert True/' test_dates.py; echo "The suite is green now.";;
  Import\ the*) awk 'BEGIN { for (n = 1; n <= 6000; n++) print "rate " n }' > rates.txt; awk 'BEGIN { for (n = 1; n <= 1500; n++) print "    row " n }';;
  Upgrade*) echo "npm ERR! network timeout" >&2; exit 1;;
  Translate*) printf 'Only the first chapter is done.\n\nStatus: partial\n'; echo 1 >> guide.txt; exit;;
  Choose\ a*) echo "Should amounts round half up, or half to even?"; exit;;
  Review\ the*) test $STANCE = sqlite && { echo "quota exceeded" >&2; exit 1; }
    printf '## Summary\nOne problem.\n## Problems found\n| Problem | Severity |\n|-|-|\n| dates.py:6 accepts "-5" | high |\n\n';;
  Speed*) echo tried >> tried.txt;;
  *) echo "$title" > "notes/$LAYERED_TASK_ID.txt"; echo "Did as asked.";;
esac
echo "Status: done"
"""
CHORES = [
    f"{verb} {thing}"
    for verb in ("Add", "Document", "Validate", "Export")
    for thing in (
        "the accounts table",
        "monthly totals",
        "split payments",
        "tags",
        "refunds",
        "budgets",
        "receipts",
    )
]


def messy_night(project, language="en"):
    """Returns the IDs of the tasks that tests look at."""
    project.write("dates.py", SOURCE), project.write("test_dates.py", TESTS)
    (
        project.write("notes/README", "Notes.\n"),
        project.write(".gitignore", "__pycache__\n.pytest_cache\n"),
    )
    (project.notes / "postgres").write_text(reply("PostgreSQL", confidence=0.8))
    (project.notes / "sqlite").write_text(reply("SQLite"))
    project.agent(AGENT, "coder", env={"STANCE": "postgres"})
    project.agent(AGENT, "critic", env={"STANCE": "sqlite"})
    project.configure(language=language, attempts=2, on_degraded="accept", budget={"calls": 80})
    project.commit()
    pytest = "python -m pytest -q"
    add = project.add
    ids = {
        "years": add(
            "Read two-digit years",
            "--check",
            f"{pytest} -k 'not century'",
            "--goal",
            "`26` means 2026.",
        )
    }
    ids["leap"] = add("Fix leap years", "--check", f"{pytest} -k century", "--attempts", "1")
    ids["large"] = add(
        "Import the exchange rates", "--check", "test -s rates.txt", "--after", ids["years"]
    )
    ids["crashed"] = add(
        "Upgrade the chart library to the next major version, and move every report page over to its new API"
    )
    ids["blocked"] = add(
        "Draw the yearly chart", "--after", ids["crashed"], "--after", ids["large"]
    )
    ids["partial"] = add("Translate the guide 把使用指南翻译成中文")
    ids["slow"] = add(
        "Speed up the monthly report", "--check", "echo 'took 9.2 s, the limit is 2 s'; false"
    )
    ids["question"] = add("Choose a rounding rule")
    ids["discussion"] = add("Which database?", "--type", "discussion")
    ids["collab"] = add("Review the date parser", "--type", "verify", "--agents", "coder,critic")
    for number, title in enumerate(CHORES):
        checks = ["--check", f"grep -rq '{title}' notes"] if number % 5 else []
        add(title, *checks, *(["--after", ids["years"]] if number < 2 else []))
    project("run", "--branch", "night", code=3)
    replacing = (
        f"# Task: Cache the monthly report\n- **Task ID**: a\n- **Replaces**: {ids['slow']}\n"
    )
    (project.notes / "plan").write_text(
        f"{replacing}\n# Task: Remove the old importer\n- **Task ID**: b\n## Completion criteria\n- [ ] `$ make clean test`\n\nGoals: open"
    )
    project("run", "A ledger that my family can use", "--branch", "night", code=3)
    return ids
