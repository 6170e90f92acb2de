"""The rules of a discussion, as a function of its log."""

import pytest

from layered.contracts.discussion import Context, Message, read_reply
from layered.panels.consensus import assess


def log(*rounds, people="ab", max_rounds=5):
    """A round is words such as `a:X` (a position), `a:X+` (and agrees), `a!` (an error), `?b` (a follow-up)."""
    messages = [
        Message(
            sender="user",
            type="start",
            topic="T",
            participants=list(people),
            context=Context(max_rounds=max_rounds),
        )
    ]
    for number, words in enumerate(rounds, 1):
        for word in words.split():
            if word[0] == "?":
                messages.append(
                    Message(
                        sender="user",
                        type="followup",
                        round=number,
                        content="?",
                        target=word[1:] or None,
                    )
                )
            elif word[1] == "!":
                messages.append(Message(sender=word[0], type="error", round=number, error="boom"))
            else:
                opinion = "agree" if word.endswith("+") else "disagree" if number > 1 else "neutral"
                position = word[2:].removesuffix("+") or None
                messages.append(
                    Message(
                        sender=word[0],
                        type="response",
                        round=number,
                        position=position,
                        opinion=opinion,
                        content=word,
                    )
                )
    for seq, message in enumerate(messages, 1):
        message.seq = seq
    return assess(messages)


@pytest.mark.parametrize(
    ("standing", "expected"),
    [
        pytest.param(log(), ("open", 1, "ab", None), id="new"),
        pytest.param(log("a:X"), ("open", 1, "b", None), id="one-reply-of-two"),
        pytest.param(log("a:Rest. b:REST"), ("consensus", 1, "", "Rest."), id="same-positions"),
        pytest.param(log("a:C b:C#"), ("open", 2, "ab", None), id="punctuation-matters"),
        pytest.param(log("a:X b:Y", "a:X+ b:X+"), ("consensus", 2, "", "X"), id="persuaded"),
        pytest.param(log("a:X b:Y", "a:Y+ b:X+"), ("open", 3, "ab", None), id="swapped"),
        pytest.param(
            log("a:X b:Y", "a:X+ b:Y+"), ("stalled", 2, "", None), id="polite-but-unmoved"
        ),
        pytest.param(
            log("a:X b:Y", "a:X+ b:Z", max_rounds=2), ("stalled", 2, "", None), id="last-round"
        ),
        pytest.param(
            log("a:X b:Y", "a:X+ b:Y,cached+"), ("open", 3, "ab", None), id="own-position-reworded"
        ),
        pytest.param(
            log("a:X b:Y", "a:X+ b:X,not-Y+"), ("consensus", 2, "", "X"), id="proposal-reworded"
        ),
        pytest.param(log("a:X b!"), ("stalled", 1, "", None), id="alone"),
        pytest.param(log("a:X b:Y", "a:X+ b!"), ("stalled", 2, "", None), id="left-alone"),
        pytest.param(log("a:X b:Y c!", people="abc"), ("open", 2, "ab", None), id="the-rest-go-on"),
        pytest.param(
            log("a:X b:X c!", people="abc"), ("consensus", 1, "", "X"), id="agreed-without-one"
        ),
        pytest.param(
            log("a:X b:Y", "a:X+ b:Y", "?b"), ("open", 3, "b", None), id="follow-up-to-one"
        ),
        pytest.param(
            log("a:X b:Y", "a:X+ b:Y", "?b b:X+"), ("consensus", 3, "", "X"), id="then-agreed"
        ),
        pytest.param(
            log("a:X b!", "?"), ("open", 2, "ab", None), id="follow-up-invites-the-absent"
        ),
        pytest.param(
            log("a:+ b:+", "a:+ b:+"), ("consensus", 2, "", "T"), id="the-originals-replies"
        ),
        pytest.param(log("a:+ b:+", people="abc"), ("open", 1, "c", None), id="one-has-not-spoken"),
        pytest.param(log("a:X z:X"), ("open", 1, "b", None), id="an-outsider"),
    ],
)
def test_standing(standing, expected):
    assert (standing.state, standing.round, "".join(standing.waiting), standing.agreed) == expected


def test_the_best_supported_position_is_proposed():
    assert log("a:X b:Y c:Y", people="abc").proposal == "Y"


@pytest.mark.parametrize("answers", ["a:X b:Y", "b:Y a:X"])
def test_a_tie_does_not_go_to_whoever_answered_first(answers):
    assert [camp.position for camp in log(answers).camps] == ["X", "Y"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Why.\nPosition: REST\nOpinion: agree\nConfidence: 0.8", ("REST", "agree", 0.8)),
        ("**立场：** 用 PG\n- 意见：不同意\n信心：８０％", ("用 PG", "disagree", 0.8)),
        ("I agree completely. confidence 0.9", (None, None, None)),
        ("Position: x\nOpinion: I do not agree\nConfidence: 7", ("x", None, None)),
        ("Opinion: banana", (None, None, None)),
        ("Opinion: agree\nOpinion: disagree", (None, None, None)),
        ("> Opinion: agree\n```\nPosition: x\n```\nPosition: <your answer>", (None, None, None)),
    ],
)
def test_a_reply_is_read_from_its_lines_and_never_from_prose(text, expected):
    stated = read_reply(text)
    assert (stated.position, stated.opinion, stated.confidence) == expected
    assert len(stated.problems) == expected.count(None)


def test_an_end_line_that_claims_consensus_before_all_have_spoken_is_not_believed():
    start = Message(sender="user", type="start", topic="T", participants=list("abc"))
    agreed = [Message(sender=name, type="response", round=1, opinion="agree") for name in "abc"]
    end = Message(sender="user", type="end", decision="x", consensus=True)

    assert [assess([start, *agreed[:count], end]).has_consensus for count in (2, 3)] == [
        False,
        True,
    ]
