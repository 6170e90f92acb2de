"""Where a command leads, and which of the files on its way decide what it means."""

import json

import pytest

from layered.checks.proof.route import Files, follow


def package(**scripts):
    return json.dumps({"scripts": scripts})


FILES = {
    "Makefile": (
        "RUN = sh\napp:\n\t$(CC) a.c\ntest: lint\n\t@./scripts/all.sh\nlint:\n\truff check .\n"
        "everything:\n\t$(RUN) selftry.sh\n"
    ),
    "scripts/all.sh": "#!/bin/sh\npytest -q\n",
    "all.sh": "make lint\n",
    "selftry.sh": "./app --try-all\n",
    "here.sh": 'cd "$(dirname "$0")/scripts"; sh all.sh\n',
    "build.sh": "cc a.c\n",
    "greet.sh": "whoami\n",
    "tests/use.sh": "sh greet.sh\n",
    "check.py": "assert True\n",
    "app.py": "print(1)\n",
    "tox.ini": "[testenv]\ncommands = sh selftry.sh\n",
    "package.json": package(
        test="npm test --workspaces", loop="npm run loop", style="pnpm -r lint"
    ),
    "web/package.json": package(lint="eslint .", test="node check.js"),
    "web/check.js": "1\n",
}


def route_of(command, named=()):
    return follow(command, ".", Files(FILES.get, FILES.keys), named)


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("make test", "Makefile scripts/all.sh"),
        ("make everything", "Makefile selftry.sh"),
        ("sh all.sh", "all.sh Makefile"),
        ("sh all.sh | grep -q OK", "all.sh Makefile"),
        ("sh selftry.sh | tail -3", "selftry.sh"),
        ("nice -n 5 sh selftry.sh", "selftry.sh"),
        ("sh here.sh", "here.sh all.sh Makefile scripts/all.sh"),
        ("tox", "selftry.sh"),
        ("A=1 uv run python check.py | tail", "check.py"),
        ("npm test", "web/check.js"),
        ("python app.py", "app.py"),
        ("bash -euo pipefail selftry.sh", "selftry.sh"),
        ("python -W error check.py", "check.py"),
        ("bash -lc 'sh selftry.sh'", "selftry.sh"),
        ("(cd web && ls) && sh selftry.sh", "selftry.sh"),
        ("python -m check", "check.py"),
        # These are known to be the product.
        ("make", ""),
        ("make app", ""),
        ("sh build.sh", ""),
        ("sh greet.sh | grep root", ""),
        ('test "$(sh greet.sh)" = root', ""),
        ("python app.py --version", ""),
        ("sh tests/use.sh", "tests/use.sh"),
    ],
)
def test_the_scripts_that_decide(command, scripts):
    assert route_of(command).scripts & FILES.keys() == set(scripts.split())


def test_a_script_that_the_task_is_about_is_the_product_unless_it_leads_to_tests():
    assert route_of("python app.py", {"app.py"}).scripts == set()
    assert "all.sh" in route_of("sh all.sh", {"all.sh"}).scripts


@pytest.mark.parametrize(
    ("command", "only_reads"),
    [
        ("make lint", True),
        ("cd web && npm run lint", True),
        ("npm run style", True),
        (".venv/bin/python -m mypy . && grep -q x check.py", True),
        ("npm test", False),
        ("npm run loop", False),
        ("npm run nowhere", False),
        ("make nowhere", False),
        ('test "$(pytest | wc -l)" = 3', False),
        ("find . -name 't*' -exec python {} +", False),
        ("git bisect run ./try", False),
        ("echo 'a quote\nthat goes on' && pytest", False),
        ("some-tool", False),
    ],
)
def test_a_command_runs_tests_unless_it_is_known_only_to_read(command, only_reads):
    assert route_of(command).only_reads == only_reads
