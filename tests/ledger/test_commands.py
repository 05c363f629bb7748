"""record, verify, replay, keygen, seal and prove, as a user runs them."""

import io
import json
import stat
from pathlib import Path

import pytest

from support import ROOT, write_json

EXAMPLES = [ROOT / f"examples/valid_chain_event_{number}.json" for number in (1, 2, 3)]
GOLDEN = ROOT / "tests/golden/ledger"
SECRET = "sk-live-" + "7f3a92c4d1e5f6"


def event(name="e", /, **fields):
    return {"event_id": name, "chain_id": "c", "type": "note", **fields}


def test_the_three_step_chain(cli):
    assert cli("record", EXAMPLES[0]).out == "Event 'step_1' recorded in chain 'chain_001'.\n"
    assert cli("record", *EXAMPLES[1:]).code == 0
    assert Path("chains/chain_001.jsonl").read_bytes() == (GOLDEN / "chain_001.jsonl").read_bytes()
    for name in ("chain_001", "chains/chain_001.jsonl"):
        assert cli("verify", name) == (0, "Chain Verification: ✅ PASSED\n", "")
    assert cli("replay", "chain_001").out.splitlines()[:5] == [
        "Step 1: prompt - user_request",
        "  Input: {'user_query': 'What is the credit score for user 123?'}",
        "Step 2: tool_call - credit_checker",
        "  Input: {'user_id': '123'}",
        "  Output: {'score': 782}",
    ]


def test_a_tampered_chain_fails_every_command(cli, sealed):
    sealed.path.write_bytes(sealed.path.read_bytes().replace(b"1.5", b"2.5", 1))
    done = cli("verify", "c")
    assert done.code == 1
    assert done.out.startswith(
        "Chain Verification: ❌ FAILED\nReason: Hash mismatch at event 'e1'."
    )
    assert "\n\nFailure Cause:\nThe error occurred at event: e1\n" in done.out
    for command in (["replay"], ["seal", "--key=k.key"], ["prove", "--out=p"]):
        done = cli(*command, "c", *["e1"] * ("prove" in command))
        assert (done.code, "Hash mismatch" in done.err) == (1, True)


def test_json_output(cli, sealed):
    facts = {"schema": 1, "ok": True, "chain": "c", "events": 5, "consistent": True}
    facts |= {"signer": "k", "sealed": 5, "failure": None}
    assert cli("verify", "c", "--key", "k.pub", "--format", "json").json == {
        **facts,
        "verified": True,
    }
    steps = [json.loads(line) for line in sealed.lines]
    assert cli("replay", "c", "--format=json").json == {**facts, "verified": False, "steps": steps}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("layout", ["{}\n{}\n", "{}\r\n\r\n{}", "[{}, {}]", "{}{}"])
def test_record_reads_stdin_in_every_layout(cli, monkeypatch, layout, encoding):
    text = layout.format(*(json.dumps(event(name), ensure_ascii=False) for name in "aé"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
    assert cli("record", "--dir", "d").code == 0
    steps = cli("replay", "c", "--dir", "d", "--format", "json").json["steps"]
    assert [(step["event_id"], step["parent_event"]) for step in steps] == [("a", None), ("é", "a")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "bad.json: it holds no event"),
        ('{"event_id": "a",\n', "bad.json: line 2, column 1: invalid JSON"),
        ('{"messages": []}', "for a trace, use --trace"),
        ('\n{"event_id": "a", "type": "t"}', "line 2: this is not an event: Object missing"),
        (json.dumps(event(input="text")), "Expected `object | null`, got `str` - at `$.input`"),
        (json.dumps(event(ouput={})), "did you mean 'output'?"),
        (json.dumps(event(input={"x": float("nan")})), "NaN is not a number"),
        ('{"event_id": "a", "event_id": "b"}', "the key 'event_id' is there twice"),
        (json.dumps(event(chain_id="../x")), "'../x' cannot be a chain id"),
        (json.dumps([event(), event()]), "event 'e': duplicate event id"),
        ("[" * 100_000, "levels deep"),
    ],
    ids=lambda value: value[:20],
)
def test_one_bad_file_records_nothing(cli, text, message):
    Path("bad.json").write_text(text)
    done = cli("record", EXAMPLES[0], "bad.json")
    assert (done.code, done.out) == (2, "")
    assert message in done.err
    assert not Path("chains").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("verify nothing", "chain 'nothing' not found"),
        ("replay no/such.jsonl", "no such chain file"),
        ("verify", "nothing to verify"),
        ("verify c --key k.key", "this is a private key"),
        ("verify c --key absent.pub", "cannot read the key"),
        ("verify c --checkpoint k.pub", "cannot read the checkpoint"),
        ("verify --proof k.pub --key k.pub", "this is not a proof"),
        ("verify --proof k.pub", "--proof takes --key"),
        ("seal c --key k.pub", "this is a public key"),
        ("keygen --out k", "exists already"),
        ("keygen --out a+b", "cannot name a key"),
        ("prove c e9 --out p", "has no event 'e9'"),
        ("record absent.json", "cannot read it"),
    ],
)
def test_mistakes_exit_2_with_one_line(cli, sealed, command, message):
    done = cli(*command.split())
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert message in done.err


def test_secrets_are_masked_when_recorded_and_when_shown(cli):
    write_json("a.json", event("a", input={"key": SECRET}))
    write_json("b.json", event("b", input={"key": SECRET}))
    cli("record", "a.json")
    assert SECRET not in Path("chains/c.jsonl").read_text()
    cli("record", "b.json", "--no-mask")
    for form in ("text", "json"):
        assert SECRET not in cli("replay", "c", "--format", form).out
        assert cli("replay", "c", "--format", form, "--show-secrets").out.count(SECRET) == 1


def test_hostile_text_stays_text(cli):
    hostile = "x\x1b[2J\n::error::##[group]\u202e"
    line = event(hostile, chain_id=hostile, type=hostile, name=hostile, input={hostile: hostile})
    Path("h.jsonl").write_text(json.dumps({**line, "timestamp": "2026-01-01", "hash": hostile}))
    for command in ("verify", "replay", "record", "verify --format=json", "replay --format=json"):
        done = cli(*command.split(), "h.jsonl")
        assert done.code != 0
        assert not any(sign in done.out + done.err for sign in ("\x1b", "\n::", "##[", "\u202e"))
    assert cli("verify", "h.jsonl", "--format=json").json["chain"] == hostile


def test_keygen_seal_and_prove(cli):
    cli("record", *EXAMPLES)
    assert cli("keygen", "--out", "keys/audit").code == 0
    assert stat.S_IMODE(Path("keys/audit.key").stat().st_mode) == 0o600
    assert "no seal covers" in cli("prove", "chain_001", "step_2", "--out", "p").err
    assert cli("seal", "chain_001", "--key", "keys/audit.key").code == 0
    assert "Signed by: audit (not verified)" in cli("verify", "chain_001").out
    assert cli("prove", "chain_001", "step_2", "--out", "p").code == 0
    assert "user_query" not in Path("p").read_text()
    Path("chains/chain_001.jsonl").unlink()
    done = cli("verify", "--proof", "p", "--key", "keys/audit.pub", "--format", "json")
    assert (done.code, done.json["index"], done.json["event"]["output"]) == (0, 1, {"score": 782})


@pytest.mark.parametrize(
    ("field", "change"),
    [
        ("line", lambda line: line.replace("true", "false")),
        ("line", lambda line: "\ud800"),
        ("index", lambda index: index + 1),
        ("path", lambda path: path[::-1]),
        ("path", lambda path: path[1:]),
        ("path", lambda path: ["?"]),
        ("seal", lambda seal: seal.replace("\n5\n", "\n6\n")),
        ("seal", lambda seal: ""),
    ],
)
def test_a_changed_proof_fails(cli, sealed, field, change):
    cli("prove", "c", "e3", "--out", "p")
    proof = json.loads(Path("p").read_text())
    write_json("p", {**proof, field: change(proof[field])})
    done = cli("verify", "--proof", "p", "--key", "k.pub")
    assert (done.code, done.out.splitlines()[0]) == (1, "Proof Verification: ❌ FAILED")


def test_golden_keys_seal_and_proof_are_read_and_written_alike(cli):
    assert cli("verify", "chain_001", "--dir", GOLDEN, "--key", GOLDEN / "golden.pub").code == 0
    assert (
        cli("verify", "--proof", GOLDEN / "step_2.proof", "--key", GOLDEN / "golden.pub").code == 0
    )
    cli("record", *EXAMPLES)
    cli("seal", "chain_001", "--key", GOLDEN / "golden.key")
    cli("prove", "chain_001", "step_2", "--out", "p")
    assert Path("chains/chain_001.seal").read_bytes() == (GOLDEN / "chain_001.seal").read_bytes()
    assert Path("p").read_bytes() == (GOLDEN / "step_2.proof").read_bytes()


def test_newer_formats_are_refused_as_such(cli, sealed):
    write_json("p", {"upriver_proof": 2})
    write_json("e.json", event(chain_id="next", input={"upriver": {"v": 2}}))
    cli("record", "e.json")
    seal = sealed.path.with_suffix(".seal")
    seal.write_bytes(seal.read_bytes().replace(b"/v1/", b"/v2/"))
    for command in ("verify c", "verify --proof p --key k.pub", "replay next"):
        done = cli(*command.split())
        assert (done.code, "has version 2" in done.err) == (2, True)
