"""Conflicts in a changelog."""

import pytest

from layered.checkout.commits.mending import both_sides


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
