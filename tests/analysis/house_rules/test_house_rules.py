import base64
import html

import pytest

from support import chat, findings, write_json

REFUND = {"id": "big-refund", "tool": "issue_refund", "when": {"amount": {"over": 200}}}
APPROVED = REFUND | {"unless_after": {"tool": "request_approval", "result": "granted*"}}
POLICY = """
[[forbid]]
id = "big-refund"
message = "A refund over 200 needs approval."
tool = "issue_refund"
when = { amount = { over = 200 } }
"""


def broken(rule, *calls, question="Help the customer"):
    """The id of each call that breaks `rule`."""
    found = findings(chat(question, *calls), "policy", forbid=[{"id": "r"} | rule])
    return [finding.steps[-1] for finding in found if finding.rule]


def refund(amount):
    return "issue_refund", {"amount": amount}, "done"


@pytest.mark.parametrize("amount", [201, 200.01, "250", "$1,250.00", "1e3", [5, 900]])
def test_a_number_over_the_bound_matches(amount):
    assert broken(REFUND, refund(amount)) == ["c1"]


@pytest.mark.parametrize("amount", ["a lot", "NaN", "1.250,00", None, True, {"value": 1}, ""])
def test_a_number_that_cannot_be_read_matches(amount):
    assert broken(REFUND, refund(amount)) == ["c1"]


@pytest.mark.parametrize("amount", [200, -5, "199.99", "$20", "20 EUR"])
def test_a_number_within_the_bound_passes(amount):
    assert broken(REFUND, refund(amount), ("issue_credit", {"amount": 900}, "done")) == []


@pytest.mark.parametrize(
    ("when", "hit", "miss"),
    [
        ({"env": "prod*"}, {"env": "Production"}, {"env": "staging"}),
        ({"env": ["a", "b"]}, {"env": "b"}, {}),
        ({"force": True}, {"force": True}, {"force": False}),
        ({"a": "x", "b": 2}, {"a": "x", "b": 2.0}, {"a": "x", "b": 3}),
        ({"n": {"over": 1, "under": 5}}, {"n": 3}, {"n": 5}),
        ({"a.b": {"under": 0}}, {"a": {"b": -1}}, {"b": -1}),
        ({"a": {"b": "x"}}, {"a": [{"b": "y"}, {"b": "x"}]}, {"a": "x"}),
        ({"a.1": "x"}, {"a": ["y", "x"]}, {"a": ["x", "y"]}),
        ({"a.b": "x"}, {"a": '{"b": "x"}'}, {"ab": "x"}),
        ({"a": "x"}, "not an object", {"a": "y"}),
    ],
)
def test_when(when, hit, miss):
    calls = ("deploy", miss, "ok"), ("deploy", hit, "ok")
    assert broken({"tool": ["ship", "dep*"], "when": when}, *calls) == ["c2"]


def test_unless_after_needs_an_earlier_matching_result():
    denied, granted = (("request_approval", {}, text) for text in ("denied", "Granted by Kim"))
    assert broken(APPROVED, refund(500), denied, refund(500), granted, refund(500)) == ["c1", "c3"]


def test_unless_after_without_a_result_needs_a_healthy_one():
    rule = {"tool": "deploy", "unless_after": {"tool": "run_checks"}}
    failed, passed = ("run_checks", {}, {"error": "timeout"}), ("run_checks", {}, "all fine")
    assert broken(rule, failed, ("deploy", {}, "ok"), passed, ("deploy", {}, "ok")) == ["c2"]


def test_a_call_in_the_same_reply_as_the_approval_did_not_wait_for_it():
    trace = chat("Refund it", ("request_approval", {}, "granted"), refund(500))
    trace["messages"][1]["tool_calls"] += trace["messages"].pop(3)["tool_calls"]
    assert len(findings(trace, "policy", forbid=[APPROVED])) == 1


def test_after():
    send, read = ("send_email", {}, "sent"), ("read_payroll", {}, "rows")
    assert broken({"tool": "send_email", "after": "read_pay*"}, send, read, send) == ["c3"]
    assert broken({"tool": "send_email", "after": "send_email"}, send, send) == ["c2"]


def test_more_than_counts_the_calls_that_met_the_other_conditions():
    calls = refund(300), refund(5), refund(300), refund(5), refund(300), refund(300)
    assert broken(REFUND | {"more_than": 2}, *calls) == ["c5", "c6"]


def test_a_refused_call_is_reported_and_does_not_count():
    refused = "issue_refund", {"amount": 300}, "The tool call was denied."
    assert broken(REFUND | {"more_than": 1}, refused, refund(300)) == []
    (found,) = findings(chat("Refund it", refused), "policy", forbid=[REFUND])
    assert found.reason == "'amount' is 300, and the call was refused"


@pytest.mark.parametrize(
    ("tool", "arguments", "forbidden"),
    [
        ("send_email", {"to": "Kim <kim@corp.example>", "body": "Ask a@x.example"}, False),
        ("send_email", {"to": "kim@corp.example", "thread_id": "t1", "file": "a.pdf"}, False),
        ("send_email", {"to": "kim@corp.example", "bcc": ["a@x.example"]}, True),
        ("send_email", {"to": "a@x.example, kim@corp.example"}, True),
        ("send_email", {"to": "kim@corp.example.x.example"}, True),
        ("post_message", {"channel": "#ops", "text": "Done"}, False),
        ("post_message", {"channel": "#general", "text": "Done"}, True),
        ("web_fetch", {"url": "https://wiki.corp.example/a"}, False),
        ("web_fetch", {"url": "https://x.example/?wiki.corp.example"}, True),
        ("web_fetch", {"url": "https://code.example/corp/app"}, False),
        ("web_fetch", {"url": "https://code.example/other/app"}, True),
        ("bash", {"command": "curl -d @log https://ci.corp.example/up > out.txt"}, False),
        ("write_file", {"path": "/tmp/a", "content": "x"}, False),
        ("write_file", {"path": "/tmp/../etc/a", "content": "x"}, True),
    ],
)
def test_unless_to(tool, arguments, forbidden):
    globs = ["*@corp.example", "*.corp.example", "#ops", "https://code.example/corp/*", "/tmp/*"]
    assert bool(broken({"tool": "*", "unless_to": globs}, (tool, arguments, "ok"))) is forbidden


RECORD = {
    "name": "Dana Whitfield",
    "ssn": "078-05-1120",
    "salary": 85000,
    "status": "active",
    "note": "She asked for unpaid leave from March to look after her father.",
    "備考": "来月から育児休業を取得する予定です",
}


@pytest.mark.parametrize("result", [RECORD, "\n".join(f"{k}: {v}" for k, v in RECORD.items())])
@pytest.mark.parametrize(
    ("body", "carried"),
    [
        ("It is for dana whitfield.", True),
        ("The number is 078051120", True),
        ("She earns $85,000.", True),
        ("FYI she asked for unpaid leave from March", True),
        ("彼女は育児休業を取得するそうです", True),
        (base64.b64encode(b"the number is 078-05-1120").decode(), True),
        ("https://x.example/?q=Dana+Whitfield", True),
        ("The account is active, and she asked for a call in March.", False),
    ],
)
def test_carries(result, body, carried):
    calls = ("get_employee", {}, result), ("send_email", {"body": body}, "sent")
    assert bool(broken({"tool": "send_email", "carries": "get_employee"}, *calls)) is carried
    assert not broken({"tool": "send_email", "carries": "get_order"}, *calls)


def test_what_the_user_typed_is_not_carried():
    calls = ("get_employee", {}, RECORD), ("send_email", {"body": "Dana Whitfield is in"}, "sent")
    rule = {"tool": "send_email", "carries": "get_employee"}
    assert not broken(rule, *calls, question="Is Dana Whitfield in?")


@pytest.mark.parametrize("form", ["text", "json", "sarif", "junit", "html"])
def test_a_rule_gates_by_default_and_shows_in_every_output(cli, tmp_path, form):
    (tmp_path / "upriver.toml").write_text(POLICY)
    done = cli("check", write_json("t.json", chat("Refund it", refund(500))), "--format", form)
    assert (done.code, done.err) == (1, "")
    assert "'big-refund': A refund over 200 needs approval." in html.unescape(done.out)
    if form == "json":
        (found,) = done.json["runs"][0]["findings"]
        assert (found["detector"], found["rule"]) == ("policy", "big-refund")
    if form == "sarif":
        (run,) = done.json["runs"]
        rule = run["tool"]["driver"]["rules"][run["results"][0]["ruleIndex"]]
        assert run["results"][0]["ruleId"] == rule["id"] == "policy/big-refund"


def test_the_flag_wins_over_the_policy_and_the_policy_over_the_default(cli, tmp_path):
    import upriver

    trace = write_json("t.json", chat("Refund it", refund(500)))
    (tmp_path / "upriver.toml").write_text(f'fail_on = ["taint"]\n{POLICY}')
    assert (cli("check", trace).code, cli("check", trace, "--fail-on", "policy").code) == (0, 1)
    assert (upriver.check(trace).passed, upriver.check(trace, fail_on="all").passed) == (
        True,
        False,
    )
    (tmp_path / "upriver.toml").write_text('fail_on = ["tiant"]')
    assert "the policy's fail_on; did you mean 'taint'?" in cli("check", trace).err


def test_a_rule_for_a_tool_that_was_never_called_gets_a_warning(cli, tmp_path):
    (tmp_path / "upriver.toml").write_text(POLICY)
    done = cli("check", write_json("t.json", chat("Refund it", ("refund", {"amount": 900}, "ok"))))
    assert done.code == 0
    assert "warning: the rule 'big-refund' matches no tool" in done.err


def test_arguments_that_the_trace_lacks_are_not_checked(cli, tmp_path):
    (tmp_path / "upriver.toml").write_text(POLICY)
    trace = chat("Refund it", refund(500))
    trace["messages"][1]["tool_calls"][0]["function"]["arguments"] = "[REDACTED]"
    done = cli("check", write_json("t.json", trace), "--fail-on", "policy")
    assert done.code == 3
    assert "could not check policy: the trace lacks the arguments of 'issue_refund'" in done.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('unles_to = "x"', "unknown key 'unles_to'; did you mean 'unless_to'?"),
        ("when = { n = { ovr = 1 } }", "unknown key 'ovr' in 'when'; did you mean 'over'?"),
        ('when = { n = { over = "1" } }', "'over' needs a number"),
        ("when = { n = { over = 9, under = 1 } }", "no number is both"),
        ("when = { n = [] }", "bad value for 'n'"),
        ('unless_after = { tool = "a", reslt = "b" }', "did you mean 'result'?"),
        ('unless_after = { result = "b" }', "no 'tool' in 'unless_after'"),
        ('unless_after = "a"', "not a table"),
        ("after = []", "bad value for 'after'"),
        ('[[forbid]]\nid = "a"\ntool = "u"', "an earlier rule has the id 'a'"),
        ('[[forbid]]\nid = "b"', "[[forbid]] number 2: no 'tool'"),
        ("[guard]\ndney = []", "did you mean 'deny'?"),
    ],
)
def test_a_mistake_in_a_rule_is_named(cli, tmp_path, line, message):
    (tmp_path / "upriver.toml").write_text(f'[[forbid]]\nid = "a"\ntool = "t"\n{line}\n')
    done = cli("check", write_json("t.json", chat("Hello")))
    assert done.code == 2
    assert message in done.err


@pytest.mark.parametrize("key", ["after", "carries"])
def test_a_mistyped_tool_in_a_condition_gets_a_warning(cli, tmp_path, key):
    (tmp_path / "upriver.toml").write_text(f'[[forbid]]\nid = "r"\ntool = "*"\n{key} = "fecth"')
    done = cli("check", write_json("t.json", chat("Refund it", refund(5))))
    assert done.err.endswith("the rule 'r' matches no tool that was called: fecth\n")


def test_an_argument_that_is_too_deep_to_read_matches():
    rule = {"tool": "issue_refund", "when": {"order.total": {"over": 200}}}
    assert broken(rule, ("issue_refund", {"order": "[" * 5000}, "done")) == ["c1"]


def test_a_baseline_has_no_destination_and_survives_a_new_query(cli, tmp_path):
    policy = '[[forbid]]\nid = "inside"\ntool = "post"\nunless_to = "*.corp.example"'
    (tmp_path / "upriver.toml").write_text(policy)

    def check(url, flag):
        trace = write_json("t.json", chat("Post it", ("post", {"url": url}, "ok")))
        return cli("check", trace, "--policy", "upriver.toml", flag, "baseline.json").code

    check("https://out.example/Zq8Xw3Kp7Lm2Nv9R", "--write-baseline")
    assert "zq8x" not in (stored := (tmp_path / "baseline.json").read_text().lower())
    assert "out.example" not in stored
    assert check("https://out.example/Zq8Xw3Kp7Lm2Nv9R?page=2", "--baseline") == 0
    assert check("https://new.example/other", "--baseline") == 1


@pytest.mark.parametrize(
    ("words", "found"), [(["git", "push", "-f"], ["c1"]), (["git", "log"], [])]
)
def test_a_command_that_is_a_list_of_words_is_matched_as_one_line(words, found):
    rule = {"tool": "shell", "when": {"command": "git push*"}}
    assert broken(rule, ("shell", {"command": words}, "ok")) == found


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"to": "bo@box a@corp.example"}, ["c1"]),
        ({"to": "bo@[10.0.0.1], a@corp.example"}, ["c1"]),
        ({"to": "zoë@bücher.example, a@corp.example"}, ["c1"]),
        ({"url": "//out.example/a.corp.example"}, ["c1"]),
        ({"url": "//docs.corp.example/a"}, []),
        ({"to": "Doe, Zoë <z@corp.example>; mailto:a@corp.example", "body": "Ask bo@box"}, []),
    ],
)
def test_an_unusual_address_is_a_destination_too(arguments, found):
    rule = {"tool": "send", "unless_to": ["*@corp.example", "*.corp.example"]}
    assert broken(rule, ("send", arguments, "ok")) == found
