"""Conflicts in a changelog."""

import pytest

from layered.checkout.commits.mending import both_sides, is_misplaced, keeps_both


@pytest.mark.parametrize(
    ("ours", "base", "theirs", "merged"),
    [
        ("a", "", "b", "a b"),
        ("#h a _", "", "#h b _", "#h a b _"),
        ("a b", "a", "", "b"),
        ("#h a b", "#h a", "", "#h b"),
        ("a2", "a", "", None),
        ("a b", "a", "a2", None),
    ],
)
def test_both_sides(ours, base, theirs, merged):
    def lines(words):
        return [word.strip("_").encode() + b"\n" for word in words.split()]

    assert both_sides(lines(ours), lines(base), lines(theirs)) == (merged and lines(merged))


@pytest.mark.parametrize(
    ("merged", "ours", "theirs", "is_wrong"),
    [
        ("## Unreleased|a|b", "## Unreleased|a", "## Unreleased|b", False),
        ("## 1.1|a|b", "## 1.1|a", "## Unreleased|a|b", True),
        ("1.1|---|a|b", "1.1|---|a", "Unreleased|---|a|b", True),
        ("v1.1 (May)|a|b", "v1.1 (May)|a", "Unreleased|a|b", True),
        ("# U|## Added|a|## Fixed|c|b", "# U|## Added|a|## Fixed|c", "# U|## Added|a|b", True),
    ],
)
def test_a_line_stays_under_its_headings(merged, ours, theirs, is_wrong):
    texts = (text.replace("|", "\n").encode() for text in (merged, ours, theirs))
    assert is_misplaced(*texts) == is_wrong


@pytest.mark.parametrize(
    ("merged", "is_whole"), [(b"a 2\nb 1,\nc 1", True), (b"a 1\nb 1\nc 1", False)]
)
def test_a_lock_file_that_is_made_again_keeps_an_upgrade(merged, is_whole):
    assert keeps_both(merged, b"a 1\nb 1", b"a 1\nb 1\nc 1", b"a 2\nb 1") == is_whole
