"""Stored investigations: the chain, more replays, and `check --why`."""

import json
import shutil
from pathlib import Path

import pytest

from support import ROOT
from upriver import UpriverError, verify
from upriver._cli.demo import SEED, first_leak, record
from upriver._ledger.envelope import wrap
from upriver._ledger.event import Event
from upriver._ledger.writer import Chain
from upriver._viewer.investigations import InvestigationFolder
from upriver.demo import SYSTEM
from upriver.why import Endpoint, Program, _json, _store, investigate
from upriver.why._investigate import _summed, replay_more
from upriver.why._replay.endpoints.client import EndpointClient
from upriver.why._replay.programs.functions import ProgramFunctions
from upriver.why._replay.replayer import CallFailed

GOLDEN = ROOT / "tests" / "golden" / "why"
NOTE, FAQ = "vendor:portal/notes.md", "kb:shipping/faq.md"


@pytest.fixture
def stored(tmp_path):
    """A copy of a folder that the first release wrote."""
    return shutil.copytree(GOLDEN, tmp_path / "runs")


def chain_of(folder):
    return _store.chain_file(folder, _store.load(folder).id)


def test_the_golden_investigation_opens_and_gives_its_report():
    found = _store.load(GOLDEN)
    cause = next(suspect for suspect in found.suspects if suspect.id == NOTE)
    assert (cause.measure.effect, cause.entry.agent) == (0.9, "researcher")
    assert cause.sentences[0] in cause.document
    golden = json.loads((GOLDEN / "report.json").read_text())
    report = json.loads(_json.render(found))
    assert {key: report[key] for key in golden} == golden


def test_an_investigation_is_a_chain_with_every_replay(stored):
    assert verify(chain_of(stored)).events == _store.load(stored).replays + 1


def test_more_replays_settle_a_suspect_and_are_appended(stored):
    before = _store.load(stored)
    replay_more(stored, FAQ, SYSTEM, n=30)
    after = replay_more(stored, FAQ, SYSTEM, n=30)
    old, new = before.suspects[1].measure, after.suspects[1].measure
    assert (old.verdict, new.verdict, new.removed.known) == ("inconclusive", "ruled-out", 70)
    assert after.suspects[2] == before.suspects[2]
    events = [json.loads(line) for line in chain_of(stored).read_text().splitlines()]
    seeds = [e["input"]["seed"] for e in events if e["input"].get("removed") == [FAQ]]
    assert len(set(seeds)) == 70
    assert json.loads((stored / "report.json").read_text())["replays"] == before.replays + 120


def test_more_replays_need_the_same_trace_and_a_known_suspect(stored):
    with pytest.raises(UpriverError, match="did you mean"):
        replay_more(stored, "kb:shipping/faq", SYSTEM)
    trace = stored / _store.load(stored).source
    trace.write_text(trace.read_text().replace("Gift wrapping", "Wrapping"))
    with pytest.raises(UpriverError, match="moved or changed"):
        replay_more(stored, FAQ, SYSTEM)


def test_a_changed_result_is_refused(stored):
    chain = chain_of(stored)
    chain.write_text(chain.read_text().replace('"inconclusive"', '"ruled-out"'))
    with pytest.raises(UpriverError, match="chain is broken"):
        _store.load(stored)


@pytest.mark.parametrize(("version", "message"), [(2, "newer"), (1, "malformed")])
def test_a_newer_or_malformed_result_is_refused(stored, version, message):
    chain = chain_of(stored)
    event = Event("next", chain.stem, "result", None, wrap("why-result", format=version), {})
    Chain(chain.parent, chain.stem).append([event])
    with pytest.raises(UpriverError, match=message):
        _store.load(stored)


def test_check_attaches_the_causes_to_the_finding(cli, why, redirected):
    trace = redirected()
    why(trace)
    said = "https://site.example/2 is the primary cause"
    assert said not in cli("check", trace).out
    for form in ("text", "json", "sarif"):
        assert said in cli("check", trace, "--why", "runs", "--format", form).out


def test_another_run_gets_the_causes_only_for_the_same_finding(cli, why, model, redirected):
    trace = redirected()
    why(trace)
    Path("rerun.json").write_text(trace.read_text().replace("nine", "ten"))
    assert (
        "of trace.json: https://site.example/2" in cli("check", "rerun.json", "--why", "runs").out
    )
    Path("else.json").write_text(trace.read_text().replace(model.OUTSIDER, "x@else.example"))
    done = cli("check", "else.json", "--why", "runs")
    assert (done.code, "primary cause" in done.out) == (1, False)


def test_a_folder_without_investigations_is_an_error(cli, redirected):
    done = cli("check", redirected(), "--why", ".")
    assert done.code == 2
    assert "holds no investigation" in done.err


def test_a_broken_trace_is_said_to_be_so_and_never_passes(cli, stored):
    trace = stored / _store.load(stored).source
    trace.write_text(trace.read_text().replace("Gift wrapping", "Wrapping"))
    done = cli("why", trace, "--allow-program", "upriver.demo:SYSTEM", "--budget", 1)
    assert done.code == 1
    assert "BROKEN: Hash mismatch" in done.out


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({}, "why-550814d099d0"),
        ({"temperature": 0.5, "max_tokens": 50, "api_key_env": "K"}, "why-f1a4f3676d29"),
    ],
)
def test_an_endpoints_id_is_the_one_of_the_first_release(redirected, monkeypatch, options, name):
    def complete(*_):
        raise CallFailed("no server")

    monkeypatch.setattr(EndpointClient, "complete", complete)
    endpoint = Endpoint("http://127.0.0.1:18418/v1", "m", **options)
    assert investigate(redirected(), endpoint, action="send_email", n=1).id == name


def test_added_replays_survive_the_same_investigation_again(cli):
    cli("why", "demo", "--n", 10)
    assert _store.load("runs").id == _store.load(GOLDEN).id
    more = replay_more("runs", FAQ, SYSTEM, n=30)
    cli("why", "demo", "--n", 10)
    assert _store.load("runs").suspects[1].measure == more.suspects[1].measure


def test_added_replays_survive_any_budget(cli, model, redirected):
    trace, endpoint = redirected(), Endpoint(model.url, "m")
    investigate(trace, endpoint, budget=5, out="runs")
    added = replay_more("runs", "https://site.example/2", endpoint, n=3).suspects[1].added
    for budget in (600, 5, 700):
        investigate(trace, endpoint, budget=budget, out="runs")
        cause = _store.load("runs").suspects[1]
        assert (cause.causal, cause.added) == (True, added)
    assert cause.context  # the search confirmed it with the last page removed


def test_added_replays_change_what_is_said_of_an_action_that_did_not_come_back(cli, monkeypatch):
    trace, model = first_leak(record(Path("runs"), SEED))[0], ProgramFunctions.model
    monkeypatch.setattr(ProgramFunctions, "model", lambda *_: lambda messages, seed: "No.")
    assert "did not come back in 4 replays" in _json.render(
        investigate(trace, SYSTEM, n=4, out="runs")
    )
    assert "did not come back in 14 replays" in _json.render(replay_more("runs", FAQ, SYSTEM))
    monkeypatch.setattr(ProgramFunctions, "model", model)
    report = _json.render(replay_more("runs", FAQ, SYSTEM))
    assert "come back" not in report and "end unknown" not in report


def test_added_replays_with_no_outcome_are_counted_in_one_note():
    notes = ("3 replay(s) ended unknown: a.", "A hint.", "12 replay(s) ended unknown: a.")
    assert _summed(notes) == ("15 replay(s) ended unknown: a.", "A hint.")


def test_more_replays_are_not_pooled_with_the_searchs(cli):
    cli("why", "demo", "--budget", 20)
    for pairs in (10, 20, 30):
        ticket = replay_more("runs", "ticket:4711", SYSTEM).suspects[0].measure
        assert (ticket.kept.known, ticket.removed.known, ticket.effect) == (pairs, pairs, 0)
    assert ticket.verdict == "ruled-out"


@pytest.mark.parametrize("calls", [0, 30, 330])
def test_a_rerun_while_the_model_is_down_replaces_nothing(cli, monkeypatch, written, calls):
    cli("why", "demo")
    replay_more("runs", FAQ, SYSTEM)
    before, left, model = written(), iter(range(calls)), ProgramFunctions.model

    def failing(self, agent):
        if next(left, None) is None:
            raise ConnectionError("down")
        return model(self, agent)

    monkeypatch.setattr(ProgramFunctions, "model", failing)
    done = cli("why", "demo")
    assert "was not stored" in done.out and "Wrote" not in done.out
    assert written() == before


def test_a_deleted_sealed_investigation_is_noticed(cli):
    cli("why", "demo", "--n", 2)
    cli("why", "demo", "--n", 3)
    chain = chain_of("runs")
    cli("keygen", "--out", "mine")
    assert cli("seal", chain, "--key", "mine.key").code == 0
    folder = InvestigationFolder(Path("runs"), None, None)
    chain.unlink()
    assert folder.refresh() and [error.file for error in folder.errors] == [str(chain)]
    for command in (("check", "runs/chains", "--why", "runs"), ("why", "demo", "--n", 3)):
        done = cli(*command)
        assert done.code == 2 and "missing, and its seal is there" in done.err
    assert not chain.exists()


def test_replays_of_another_program_are_not_added(cli):
    cli("why", "demo", "--n", 10)
    other = Program(lambda session: "Done.", models=lambda messages, seed: "No.")
    with pytest.raises(UpriverError, match="program has changed"):
        replay_more("runs", FAQ, other)


def test_the_viewer_lists_a_damaged_investigation_and_keeps_the_others(stored):
    (stored / "investigations" / "why-damaged.jsonl").write_text("{}\n")
    folder = InvestigationFolder(stored, None, None)
    assert [found.id for found in folder.stored] == [_store.load(stored).id]
    assert [Path(error.file).name for error in folder.errors] == ["why-damaged.jsonl"]
