import pytest

from layered.agents.failures import classify, status_in

SPEND_LIMIT = "You've hit your monthly spend limit"
CLAUDES_RACE = "Failed to refresh OAuth token: another Claude Code process is refreshing it"
CODEXS_RACE = "Your access token could not be refreshed because your refresh token was already used"


@pytest.mark.parametrize(
    ("kind", "message", "status", "code"),
    [
        pytest.param(
            "limit", "You've hit your 5-hour limit", 429, "usage_limit_reached", id="claude-limit"
        ),
        pytest.param("limit", SPEND_LIMIT, 429, "usage_limit_reached", id="codes-before-words"),
        pytest.param("limit", f"{SPEND_LIMIT} · resets 1:52am (UTC)", 429, "", id="a-named-reset"),
        pytest.param("unavailable", SPEND_LIMIT, 429, "rate_limit", id="no-reset-and-a-vague-code"),
        pytest.param("unavailable", "Try again in 5m", 401, "", id="no-reset-mends-a-login"),
        pytest.param("outage", CLAUDES_RACE, None, "server_error", id="claude-login-race"),
        pytest.param("outage", CODEXS_RACE, None, "unauthorized", id="codex-login-race"),
        pytest.param("outage", "Overloaded", 529, "overloaded_error", id="claude-overload"),
        pytest.param("outage", "API Error", None, "connection_failed", id="claude-no-network"),
        pytest.param("unavailable", "Credit balance is too low", 400, "", id="claude-no-credit"),
        pytest.param(
            "unavailable",
            "You have reached your specified API usage limits. You will regain access on 2027-01-01",
            400,
            "",
            id="claude-spend-limit",
        ),
        pytest.param(
            "dead_end", "Prompt is too long", 400, "prompt_too_long", id="claude-overflow"
        ),
        pytest.param("dead_end", "Start a new session", None, "refusal", id="claude-refusal"),
        pytest.param("error", "API Error", None, "max_output_tokens", id="claude-long-output"),
        pytest.param("unavailable", "expired", 401, "", id="expired-login"),
        *[
            pytest.param("limit", "", None, code, id=code)
            for code in ("usageLimitExceeded", "rateLimitExceeded")
        ],
        *[
            pytest.param("outage", "", None, code, id=code)
            for code in (
                "serverOverloaded",
                "internalServerError",
                "flexUnavailable",
                "policyCapacityUnavailable",
                "responseStreamDisconnected",
            )
        ],
        *[
            pytest.param("unavailable", "", None, code, id=code)
            for code in (
                "unauthorized",
                "projectSpendLimitExceeded",
                "apiKeySpendLimitExceeded",
                "organizationSpendLimitExceeded",
                "modelNotFound",
            )
        ],
        pytest.param("dead_end", "", None, "contextWindowExceeded", id="codex-overflow"),
        pytest.param(
            "unavailable", "", 401, "responseStreamDisconnected", id="a-status-beats-a-vague-code"
        ),
        pytest.param(
            "unavailable", '{"code": "insufficient_quota"}', 429, "", id="no-credit-as-429"
        ),
        pytest.param("limit", "Rate limit exceeded. Try again later.", 429, "", id="gemini-quota"),
        pytest.param("unavailable", "API_KEY_INVALID", 400, "", id="gemini-wrong-key"),
        pytest.param("dead_end", "", None, "max_tokens", id="gemini-full-context"),
        pytest.param("dead_end", "", None, "max_turn_requests", id="gemini-loop"),
        pytest.param("outage", "Bad gateway", 502, "", id="5xx"),
        pytest.param("error", "invalid tool schema", 400, "", id="anything-else"),
    ],
)
def test_classify(kind, message, status, code):
    assert classify("cli", message, status, code).kind == kind


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("Error: Failed to get a response: 429 scripted", 429),
        ("Internal error: Unauthorized", 401),
        ("Error at file.js:500 on port 4290", None),
    ],
)
def test_status_in(text, status):
    assert status_in(text) == status
