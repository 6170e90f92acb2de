import pytest

from layered.contracts.encoding import decode
from layered.errors import InvalidError

MARKED = ["utf-8", "gb18030", "utf-16-le", "utf-16-be"]
TEXTS = ["状态: 完成", "# 任务: ✅ 好\r\n", "Status: done", "+ 测试", "\x1b[1m¿ñ?\x1b[0m", "─┤ ab"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [*(("\ufeff", name) for name in MARKED), *(("", name) for name in MARKED[:2])],
)
def test_text_is_read_and_written_back_as_it_was(text, mark, encoding):
    data = (mark + text).encode(encoding)
    source = decode(data)
    assert (source.text, source.encode(text)) == (text, data)


@pytest.mark.parametrize("text", ["", "好", "任务", "✅", "a—b", "**增量**"])
@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_the_shortest_texts(text, encoding):
    assert decode(text.encode(encoding)).text == text


@pytest.mark.parametrize(
    "data",
    [
        b"caf\xe9 au lait",
        b"# Task: a nul \0 in a longer line!!",
        b"\xff" * 8,
        "ab".encode("utf-16-le"),
    ],
)
def test_other_bytes_are_refused_and_not_read_as_something_else(data):
    with pytest.raises(InvalidError):
        decode(data)
