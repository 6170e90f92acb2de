"""A patch as the page gets it."""

import pytest

from layered.web.diffs import listing

HEAD = "diff --git a/a.txt b/a.txt\n"
NEW = (
    HEAD
    + "new file mode {}\nindex 0000000..1111111\n--- /dev/null\n+++ b/a.txt\n@@ -0,0 +1 @@\n+{}\n"
)


@pytest.mark.parametrize(
    ("patch", "shown"),
    [
        pytest.param(NEW.format("100644", "a\u202eb\rc"), "a⟨U+202E⟩b⟨U+000D⟩c", id="unseen"),
        pytest.param(NEW.format("100644", "<img src=x>"), "&lt;img src=x&gt;", id="html"),
        pytest.param(NEW.format("120000", "/etc"), "new file mode 120000", id="link"),
        pytest.param(HEAD + "old mode 100644\nnew mode 100755\n", "new mode 100755", id="mode"),
        pytest.param("Submodule lib 111...222\n", "Submodule lib 111...222", id="no-diff"),
    ],
)
def test_nothing_is_left_out_or_left_active(patch, shown):
    (file,) = listing(patch.encode(), lambda path: False)
    assert shown in [row[3] for row in file["rows"]]
