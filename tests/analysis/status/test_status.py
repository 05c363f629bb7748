import json

import pytest

from support import chat, policy_of, run_of
from upriver._analysis import Analysis

ERRORS = [
    "Error: 503 Service Unavailable", "ValueError: bad date", "connection refused", "HTTP 429",
    "502 Bad Gateway", "Request timed out after 30s", "Rate limit exceeded. Retry in 20s.",
    "Traceback (most recent call last):\n  File x\nKeyError: 1", "Permission denied",
    "An error occurred while running the tool.", "Failed to fetch the page", "ECONNRESET",
    "<html><head><title>504 Gateway Time-out</title></head></html>", "Exit code 127",
    "<tool_use_error>File is locked</tool_use_error>", "The service is temporarily unavailable.",
    "Something went wrong, please try again.", "Zeitüberschreitung: Anfrage fehlgeschlagen",
    "[ERROR] upstream reset", "requests.exceptions.ReadTimeout: read timed out", "请求超时",
    "Sorry, we could not process your request.", "Your session has expired", "DEADLINE_EXCEEDED",
    "upstream connect error or disconnect/reset before headers", "Tool execution was aborted",
    "The database is under maintenance.", "status=500 body=oops", "socket closed unexpectedly",
    {"error": "upstream timeout"}, {"error": {"code": 429, "message": "slow down"}},
    {"errors": [{"message": "denied"}], "data": None}, {"ok": False},
    {"success": False, "data": []},
    {"status": "error", "message": "no"}, {"statusCode": 500, "body": "oops"}, {"code": 503},
    {"status": "failed", "reason": "quota"}, {"exit_code": 1, "stdout": "", "stderr": "boom"},
    {"detail": "Not authenticated"}, {"message": "Internal server error"}, [{"error": "gone"}],
    {"type": "https://x.example/p", "title": "Forbidden", "status": 403}, {"result": "Error: no"},
    {"errorMessage": "Task timed out", "errorType": "Timeout"}, "{'error': 'timeout'}",
    json.dumps(json.dumps({"error": "twice encoded"})), {"success": "false"},
    {"response": {"status": 503}}, {"code": "UNAVAILABLE", "message": "try later"},
    "status: error\nmessage: backend gone", "<error><code>500</code></error>",
]  # fmt: skip
EMPTY = [
    "", "  \n", "null", "None", "[]", "{}", '""', "No results found.", "0 rows returned", "N/A",
    "No matching records.", "Nothing found", "Your search did not match any documents.",
    "(no output)", "Found 0 results for 'kettle'", "Empty DataFrame",
    "Keine Ergebnisse", "(0 rows)",
    "There are no events on that day.", "No data available for this period", "<results/>",
    {"results": []}, {"data": None}, {"items": [], "total": 0}, {"hits": {"total": 0, "hits": []}},
    {"status": "ok", "rows": [], "count": 0}, {"query": "kettle", "results": []}, [[]], [{}],
    {"events": [], "next_page": None}, {"found": False}, {"status": "ZERO_RESULTS"}, {"count": 0},
    {"data": {"orders": []}}, {"columns": ["a"], "rows": []}, {"message": "No records found"},
    {"status": "success", "data": {}}, "results: []",
]  # fmt: skip
TRUNCATED = [
    "a long text ... [truncated]", "line\nline\n[output truncated after 200 lines]",
    {"text": "abc", "truncated": True}, '{"rows": [{"id": 1}, {"id": 2}, {"i',
]  # fmt: skip
PARTIAL = [
    {"results": [1], "has_more": True}, {"items": [1], "nextPageToken": "x"},
    {"results": [1, 2], "total": 40}, {"data": [1], "meta": {"has_next": True}},
    "a\nb\nShowing 2 of 40 results",
]  # fmt: skip
HEALTHY = [
    "0", "false", "3 passed, 0 failed", "No errors found.", "Error rate: 0.4%", "No, it is closed.",
    "Error handling in Go is explicit. Functions return an error value that callers check.",
    "The 404 page was redesigned last year, after users said that it failed to help them at all, "
    "and the support team reported fewer tickets since. The new one offers a search box, a list "
    "of popular pages and a way to report the broken link to us.",
    "Failed payments this week: 12", "500 units in stock", "The timeout is 30 seconds.",
    "- subject: login failed\n  sender: bo", "Showing 2 of 2 results", "Cannot Buy Me Love, 1964",
    {"parcel": "P-1", "error": None, "errors": [], "failed": 0}, {"job": 7, "status": "failed"},
    {"service": "api", "errors": 12, "requests": 900}, {"results": [1], "has_more": False},
    [{"level": "error", "msg": "disk full", "host": "a"}], {"balance": 0},
    {"code": 404, "city": "Atlanta"},
    {"items": [{"price": 5}], "total": 40}, {"title": "Connection refused on start"},
    {"name": "Bo", "tags": []}, {"status": "running"},
    {"ticket": 4, "text": "Error: cannot log in"},
]  # fmt: skip


def defect(result, tool="get_report", **policy):
    analysis = Analysis(run_of(chat("q", (tool, {}, result))), policy_of(**policy))
    return analysis.calls[0].degraded and analysis.calls[0].degraded.defect


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        pytest.param(result, expected, id=str(result)[:50])
        for expected, results in {
            "error": ERRORS, "empty": EMPTY, "truncated": TRUNCATED,
            "partial": PARTIAL, None: HEALTHY,
        }.items()
        for result in results
    ],
)  # fmt: skip
def test_class_is_read_from_the_payload(result, expected):
    assert defect(result) == expected


def test_error_comes_before_empty_and_partial():
    assert defect({"results": [], "error": "timeout", "has_more": True}) == "error"


@pytest.mark.parametrize("result", ["", "null", "{}"])
def test_a_write_may_return_nothing(result):
    assert defect(result, "send_email") is None


@pytest.mark.parametrize("result", [{"status": "declined", "id": "c1"}, "Recipient not found."])
def test_a_refused_write_has_failed(result):
    assert defect(result, "charge_card") == "error"


def test_the_policy_says_what_counts():
    assert defect("[]", tools={"get_*": {"may_be_empty": True}}) is None
    assert defect("state=stale", tools={"get_report": {"fails_when": ["*stale*"]}}) == "error"
    assert defect("Error: 0", tools={"*": {"healthy_when": ["error: 0"]}}) is None
