import time

from layered.secrets import cleaner_for
from layered.settings.schema import Settings
from layered.system.output import Lines


def test_a_key_whose_first_line_was_dropped_in_a_flood_stays_hidden(tmp_path, monkeypatch):
    shown = []
    lines = Lines(cleaner_for(Settings(), tmp_path), shown.append)
    lines.add("a line\n" * 1000)
    lines.add("-----BEGIN PRIVATE KEY-----\n")
    later = time.monotonic() + 5
    monkeypatch.setattr(time, "monotonic", lambda: later)
    lines.add("MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nand on it goes\n")
    assert shown[1000:] == ["and on it goes"]
