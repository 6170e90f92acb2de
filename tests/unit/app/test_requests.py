from typing import get_args

import pytest

from layered.app.requests import choose
from layered.contracts.request_kinds import KINDS, RequestKind
from layered.contracts.wire import Request


@pytest.mark.parametrize(
    ("options", "labels", "words", "chosen"),
    [
        pytest.param(["3", "1"], [], "1", ("1", ""), id="text wins over position"),
        pytest.param(["3", "1"], [], "2", ("1", ""), id="position"),
        pytest.param(["a", "b"], ["b", "继续"], "B", ("b", ""), id="text wins over a label"),
        pytest.param(["a", "b"], ["x", "继续"], "继续", ("b", ""), id="label"),
        pytest.param(["reply", "check"], [], "2", ("reply", "2"), id="a number as free text"),
        pytest.param(["approve", "reject"], [], "yes", ("approve", ""), id="yes"),
        pytest.param(["confirm", "cancel"], [], "否", ("cancel", ""), id="no"),
    ],
)
def test_choose(options, labels, words, chosen):
    request = Request(id="R-1", kind="ask", message="", options=options, labels=labels)
    assert choose(request, words) == chosen


def test_every_kind_of_request_has_its_rules():
    assert set(KINDS) == set(get_args(RequestKind))
