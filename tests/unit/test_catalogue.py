"""Every message has its Chinese."""

from string import Formatter

from tests.support import catalogue


def names(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_no_entry_is_missing_stale_or_without_its_values():
    entries = [entry for entry in catalogue.read() if entry.id]
    translated = {(entry.id, entry.context or "") for entry in entries if entry.string}
    assert catalogue.wanted() ^ translated == set(), "run `make messages`"
    assert [entry.id for entry in entries if names(entry.id) != names(entry.string)] == []
    assert catalogue.COMPILED.read_bytes() == catalogue.compiled(catalogue.read())
