"""`check` on many runs: filters, groups, the overview, and `--key`."""

import json
from pathlib import Path

import pytest

from support import otlp_trace, write_json
from upriver._gate import runner
from upriver._report.style import Style

LOOKUP = ("get_order", {"id": 7}, "shipped")
MARCH_1, DAY = 1_772_323_200, 86_400


@pytest.fixture
def days(cli):
    """60 runs, 20 a day from 1 March. Version 1.5 comes on the second day, and always loops."""
    for number in range(60):
        version = "1.5" if number >= 20 and number % 2 else "1.4"
        calls = [LOOKUP] * (3 if version == "1.5" else 1)
        start = MARCH_1 + number // 20 * DAY + number
        trace = otlp_trace(number + 1, calls, start=start, service__version=version)
        write_json(f"t/{number:02}.json", trace)


def test_a_run_in_json_has_its_time_and_attributes(cli, days):
    (run,) = cli("check", "t/21.json", "--format", "json").json["runs"]
    assert (run["started"], run["attributes"]) == ("2026-03-02T00:00:21Z", {"version": "1.5"})


def test_runs_that_are_left_out_are_not_analysed(cli, days, monkeypatch):
    analysed, analysis = [], runner.Analysis
    monkeypatch.setattr(
        runner, "Analysis", lambda run, *a, **k: analysed.append(run) or analysis(run, *a, **k)
    )
    flags = "--since", "2026-03-02", "--until", "2026-03-02", "--where", "version=*.4"
    done = cli("check", "t", "--jobs", 1, "--format", "json", *flags)
    assert (done.code, len(done.json["runs"]), done.json["left_out"]) == (0, 10, 50)
    assert len(analysed) == 10
    assert cli("check", "t", "--jobs", 2, "--format", "json", *flags) == done
    assert "in 10 runs, 50 run(s) left out by the filter" in cli("check", "t", *flags).out


def test_a_trace_in_two_files_is_filtered_as_a_whole(cli):
    for name, part, resource in (("a", slice(2), {}), ("b", slice(2, 9), {"user__id": "al"})):
        trace = otlp_trace(1, [LOOKUP] * 3, **resource)
        scope = trace["resourceSpans"][0]["scopeSpans"][0]
        scope["spans"] = scope["spans"][part]
        write_json(f"t/{name}.json", trace)
    (run,) = cli("check", "t", "--where", "user=al", "--format", "json").json["runs"]
    assert len(run["tool_calls"]) == 3
    assert cli("check", "t", "--where", "user=").code == 3


@pytest.mark.parametrize("form", ["text", "json", "sarif", "junit", "html"])
def test_a_filter_that_leaves_no_run_exits_3(cli, days, form):
    done = cli("check", "t", "--since", "2027-01-01", "--format", form, "--write-baseline", "b")
    assert (done.code, Path("b").exists()) == (3, False)
    assert "the filter leaves no run to check; it left out 60" in done.err
    if form in ("sarif", "junit"):
        assert "the filter leaves no run" in done.out


def test_a_quiet_day_can_be_allowed_but_not_an_unread_file(cli, days):
    assert cli("check", "t", "--since", "2027-01-01", "--allow-unknown").code == 0
    Path("t/bad.json").write_text("{")
    assert cli("check", "t", "--since", "2027-01-01", "--allow-unknown").code == 2


def test_group_by_an_attribute(cli, days):
    done = cli("check", "t", "--group-by", "version")
    assert done.code == 1
    assert [line.split()[:6] for line in done.out.splitlines()[1:-1]] == [
        ["1.5", "20", "20", "0", "2026-03-02T00:00:21Z", "2026-03-03T00:00:59Z"],
        ["1.4", "40", "0", "0", "2026-03-01T00:00:00Z", "2026-03-03T00:00:58Z"],
    ]
    groups = cli("check", "t", "--group-by", "version", "--format", "json").json["groups"]
    assert [(g["key"], g["runs"], g["failed"]) for g in groups] == [("1.5", 20, 20), ("1.4", 40, 0)]
    assert "(none)" in cli("check", "t", "--group-by", "user").out
    assert cli("check", "t", "--group-by", "version", "--format", "sarif").code == 2


def test_no_group_is_an_empty_list(cli, days):
    assert cli("check", "t/00.json", "--group-by", "rule", "--format", "json").json["groups"] == []


def test_an_attribute_stays_text_in_the_table(cli):
    write_json("t.json", otlp_trace(1, [LOOKUP], user__id="::error::x\n::error::y\x1b[2J"))
    out = cli("check", "t.json", "--group-by", "user").out
    assert len(out.splitlines()) == 3
    assert not any(line.lstrip().startswith("::") or "\x1b" in line for line in out.splitlines())


def test_past_a_screenful_the_text_leads_with_groups(cli, days):
    lines = cli("check", "t").out.splitlines()
    assert lines[0].startswith(
        "20 run(s), 20 failed, first 2026-03-02T00:00:21Z, last 2026-03-03T00:00:59Z, fingerprint "
    )
    assert "example: t/21.json" in lines[3]
    assert sum(line.startswith("ERROR loops") for line in lines) == 20
    assert cli("check", "t", "--until", "2026-03-02").out.startswith("t/21.json (run ")


def test_a_terminal_gets_the_groups_and_what_was_not_checked(cli, days, monkeypatch):
    write_json(
        "t/empty.json", {"messages": [{"role": "user", "content": "Hi"}, {"type": "odd_call"}]}
    )
    cli("record", "--trace", "t/00.json", "--dir", "t", "--chain", "c")
    Path("t/c.jsonl").write_text(Path("t/c.jsonl").read_text().replace("shipped", "lost"))
    terminal = Style()
    terminal.terminal = True
    monkeypatch.setattr("upriver._cli.check.Style", lambda _: terminal)
    out = cli("check", "t").out
    assert out.count("ERROR loops") == 1
    assert "ERROR chain: Hash mismatch" in out
    assert "in 1 run(s), such as t/empty.json" in out
    assert cli("check", "t", "--verbose").out.count("ERROR loops") == 21


@pytest.fixture
def sealed(cli):
    write_json("t.json", otlp_trace(1, [LOOKUP]))
    cli("record", "--trace", "t.json", "--chain", "c")
    for name in ("k", "other"):
        cli("keygen", "--out", name)
    cli("seal", "c", "--key", "k.key")

    def chain(*flags, path="chains"):
        done = cli("check", path, "--format", "json", *flags)
        (run,) = done.json["runs"]
        return done.code, run["chain"]["verified"], run["chain"]["cause"]

    return chain


def test_the_key_verifies_the_signature(sealed):
    assert sealed() == (0, False, None)
    assert sealed("--key", "k.pub") == (0, True, None)
    cause = "The seal bears no valid signature by the given key 'other'."
    assert sealed("--key", "other.pub", "--since", "2030-01-01") == (1, False, cause)


def test_with_the_key_all_that_it_did_not_seal_fails(cli, sealed):
    write_json("e.json", {"event_id": "e", "chain_id": "c", "type": "llm_call"})
    cli("record", "e.json")
    assert "The seal is short" in cli("check", "chains", "--key", "k.pub").out
    Path("chains/c.seal").unlink()
    assert "The seal is missing" in cli("check", "chains", "--key", "k.pub").out
    assert sealed("--key", "k.pub", path="t.json")[:2] == (1, False)


def test_with_the_key_a_chain_that_was_rebuilt_without_steps_fails(cli, sealed):
    Path("e.json").write_text(json.dumps({"event_id": "e", "chain_id": "d", "type": "prompt"}))
    cli("record", "e.json")
    assert cli("check", "chains", "--key", "k.pub", "--jobs", 2).code == 1


def test_a_seal_is_listed_as_skipped_only_without_its_chain(cli, sealed):
    Path("chains/gone.seal").touch()
    report = cli("check", "chains", "--format", "json", "--fail-on", "none")
    assert report.json["skipped"] == ["chains/gone.seal"]
    assert (report.code, report.json["errors"][0]["file"]) == (2, "chains/gone.jsonl")
