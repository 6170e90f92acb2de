"""Every message has its Chinese."""

from string import Formatter

from tests.support import catalogue


def names(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_no_entry_is_missing_stale_or_without_its_values():
    entries = {entry.id: entry.string for entry in catalogue.read() if entry.id}
    translated = {text for text, chinese in entries.items() if chinese}
    assert catalogue.wanted() ^ translated == set(), "run `make messages`"
    assert [text for text in entries if names(text) != names(entries[text])] == []
    assert catalogue.COMPILED.read_bytes() == catalogue.compiled(catalogue.read())
