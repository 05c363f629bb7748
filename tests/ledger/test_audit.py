"""`verify --all`, `prove` with a step's id, and reading a chain that is being written."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile
from pathlib import Path

import pytest

from support import otlp_trace, write_json
from upriver._formats import read_chain
from upriver._ledger import disk
from upriver._ledger.event import Event
from upriver._ledger.writer import Chain
from upriver._recorder.signer import signing_with
from upriver._recorder.store import Store
from upriver._recorder.telemetry import store_request

AUDIT = ("verify", "--all", "--key", "k.pub", "--state", "k.state")


@pytest.fixture
def store(cli):
    """A signer that has sealed the chains a, b and c. `old/` has b as it was before it grew."""
    cli("keygen", "--out", "k")
    store = Store(signing=signing_with("k.key", None))
    store.append([Event("e1", name, "note") for name in "abc"])
    shutil.copytree("chains", "old")
    store.append([Event("e2", "b", "note")])
    return store


def failures(done):
    assert done.code == (0 if done.json["ok"] else 1)
    return {c["chain"]: c["failure"]["kind"] for c in done.json["chains"] if not c["ok"]}


def test_an_untouched_folder_passes(cli, store):
    assert cli(*AUDIT) == (0, "[upriver] 3 chain(s) with 4 event(s), 0 failed\n", "")
    plain = cli("verify", "--all")
    assert (plain.code, "give --key" in plain.out, "give --state" in plain.out) == (0, True, True)


def test_only_the_state_shows_a_chain_deleted_or_rolled_back_with_its_seal(cli, store):
    for suffix in ("jsonl", "seal"):
        Path(f"chains/a.{suffix}").unlink()
        shutil.copy(f"old/b.{suffix}", "chains")
    assert cli(*AUDIT[:4]).code == 0
    assert failures(cli(*AUDIT, "--format", "json")) == {"a": "missing", "b": "cut"}
    assert cli(*AUDIT).out.splitlines()[:2] == [
        "FAILED a: The chain is missing, and the signer sealed 1 event(s) of it.",
        "FAILED b: Missing events. The signer's last seal covers 2, but the chain ends after 1,"
        " at event 'e1'.",
    ]
    shutil.rmtree("chains")
    assert failures(cli(*AUDIT, "--format", "json")) == dict.fromkeys("abc", "missing")


def test_one_bad_chain_does_not_hide_the_others(cli, store):
    Path("chains/a.jsonl").unlink()
    Path("k.state/b.seal").write_text("junk")
    Path("chains/c.jsonl").write_text("")
    Chain("chains", "d").append([Event("e", "d", "note")])
    Path("chains/e.jsonl").mkdir()
    expected = {"a": "missing", "b": "bad-seal", "c": "cut", "d": "unsealed", "e": "unreadable"}
    assert failures(cli(*AUDIT, "--format", "json")) == expected
    assert failures(cli("verify", "--all", "--format", "json"))["a"] == "missing"


@pytest.mark.parametrize("chain", ["a", "new"])
@pytest.mark.parametrize("command", [AUDIT, ("check", "chains", "--key", "k.pub")])
def test_a_chain_is_sound_while_the_signer_appends(cli, store, monkeypatch, chain, command):
    def read():
        done = cli(*command)
        return done.code, "seal is" in done.out, done.err

    def append():
        for number in takewhile(lambda _: len(seen) < 10, count()):
            store.append([Event(f"n{number}", chain, "note")])

    before, seen = read(), []
    monkeypatch.setattr(disk, "sync", lambda _: time.sleep(0.005))
    with ThreadPoolExecutor(1) as pool:
        appends = pool.submit(append)
        while not appends.done():
            seen.append(read())
    appends.result()
    assert set(seen) == {before}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--all --dir empty", "there is no chain here"),
        ("--all --dir absent", "cannot list the folder"),
        ("--all --state absent", "cannot list the folder"),
        ("--all --state empty", "there is no seal here"),
        ("--all a", "--all takes no chain"),
        ("a --state k.state", "--state goes with --all"),
    ],
)
def test_checking_nothing_is_no_success(cli, store, flags, message):
    Path("empty").mkdir()
    done = cli("verify", *flags.split())
    assert (done.code, message in done.err) == (2, True)


@pytest.mark.parametrize("cut", [0, 20])
def test_a_chain_that_grew_while_it_was_read_is_not_broken(store, cut):
    first, second = Path("chains/b.jsonl").read_bytes().splitlines(keepends=True)
    (run,) = read_chain(first + second[:cut], "chains/b.jsonl")
    assert (run.chain.cause, run.chain.events) == ("", 2)
    Path("chains/b.jsonl").write_bytes(first + second[:cut])
    (run,) = read_chain(first + second[:cut], "chains/b.jsonl")
    assert run.chain.cause.startswith("Missing events")


@pytest.mark.parametrize("writer", ["receiver", "record"])
def test_prove_takes_the_step_id_that_check_prints(cli, store, writer):
    trace, name = otlp_trace(1, [("get_order", {"id": 7}, "shipped")] * 3), f"{1:032x}"
    if writer == "receiver":
        store_request(store, trace, "traces")
    else:
        cli("record", "--trace", write_json("t.json", trace))
        cli("seal", name, "--key", "k.key")
    (run,) = cli("check", f"chains/{name}.jsonl", "--format", "json").json["runs"]
    steps = run["findings"][0]["steps"]
    assert len(steps) == 3
    for step in steps:
        assert f"which holds step '{step}'" in cli("prove", name, step, "--out", "p").out
        proven = cli("verify", "--proof", "p", "--key", "k.pub", "--format", "json").json
        held = proven["event"]["input"]
        assert (held["span"]["spanId"] if "span" in held else held["upriver"]["id"]) == step
        assert "shipped" in json.dumps(proven["event"])
