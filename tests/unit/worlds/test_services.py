from pathlib import Path

import pytest

from layered.worlds.env_lines import restored, rewritten
from layered.worlds.services import NOWHERE, services_in


def found(text):
    own = dict(word.split("=", 1) for word in text.split())
    return list(services_in(own, {}, [Path("/app")]))


@pytest.mark.parametrize(
    ("variables", "kind", "is_local", "pointed"),
    [
        ("DATABASE_URL=postgres://u:p@localhost/a", "postgres", True, "postgres://u:p@localhost/N"),
        (
            "TEST_DATABASE_URL=postgresql+psycopg://u@127.0.0.1:5433/a?sslmode=disable",
            "postgres",
            True,
            "postgresql+psycopg://u@127.0.0.1:5433/N?sslmode=disable",
        ),
        ("URL=postgresql:///a?host=/run/pg", "postgres", True, "postgresql:///N?host=/run/pg"),
        ("URL=postgresql:///a?host=db.example", "postgres", False, None),
        ("SPRING_DATASOURCE_URL=jdbc:mysql://[::1]/a", "mysql", True, "jdbc:mysql://[::1]/N"),
        ("DATABASE_URL=postgres://u:p@db.example/a", "postgres", False, None),
        ("DATABASE_URL=postgres://one:1,two:2/a", "other", False, None),
        ("PGDATABASE=a", "postgres", True, "N"),
        ("POSTGRES_SERVER=localhost POSTGRES_DB=a", "postgres", True, "N"),
        ("DB_CONNECTION=mysql DB_HOST=127.0.0.1 DB_DATABASE=a", "mysql", True, "N"),
        ("APP_DB_HOST=db APP_DB_PORT=5432 APP_DB_NAME=a", "postgres", False, None),
        ("DB_HOST=localhost DB_NAME=a", "postgres mysql", True, "N"),
        ("DATABASE_URL=sqlite:///db/a.db", "sqlite", True, "sqlite:///N"),
        ("DATABASE_URL=file:./dev.db?mode=rw", "sqlite", True, "file:N?mode=rw"),
        ("DB_CONNECTION=sqlite DB_DATABASE=a.sqlite", "sqlite", True, "N"),
        ("REDIS_URL=redis://localhost:6379/0", "other", True, None),
        ("MONGO_URI=mongodb+srv://u:p@db.example/a", "other", False, None),
    ],
)
def test_a_service_is_found_and_can_be_pointed_elsewhere(variables, kind, is_local, pointed):
    (service,) = found(variables)
    assert (service.database.kind, service.database.is_local) == (kind, is_local)
    assert not pointed or list(service.named("N").values()) == [pointed]
    assert any(NOWHERE in text for text in service.withheld.values())


@pytest.mark.parametrize(
    "variables",
    ["SITE=https://example.com/a", "DATABASE_URL=sqlite://:memory:", "THUMBS=a.db", "DB_POOL=5"],
)
def test_what_is_no_service(variables):
    assert not found(variables)


@pytest.mark.parametrize(
    ("text", "ours"),
    [
        ('# mine\nexport A="1"\nB=2 # two\n', "# mine\nexport A='x&y'\nB=2 # two\n"),
        ("\ufeffA=1\r\n\r\nB=2\r\n", "\ufeffA='x&y'\r\n\r\nB=2\r\n"),
        ("A=1 # old\n\nA=${B}", "A='x&y'\n\nA='x&y'"),
        ("if true; then\n  A=1\nfi\n", "if true; then\n  A='x&y'\nfi\n"),
    ],
)
def test_an_env_file_gets_no_new_key_keeps_the_rest_and_can_be_restored(text, ours):
    lines = rewritten(text.encode(), {"A": "x&y", "C": "3"})
    assert "".join(new for new, __ in lines) == ours
    assert restored(f"{ours}\nNEW=1".encode(), lines) == f"{text}\nNEW=1".encode()
