"""The ledger against public vectors, and against chains that ChainWatch wrote."""

import json
import shutil
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upriver import verify
from upriver._ledger.event import Event
from upriver._ledger.seals import merkle
from upriver._ledger.seals.checkpoint import parse_checkpoint, parse_note
from upriver._ledger.seals.keys import load_public_key
from upriver._ledger.writer import Chain

KINDS = {
    "hash mismatch": "hash-mismatch",
    "broken parent link": "broken-link",
    "timestamps out of order": "out-of-order",
}


@pytest.fixture
def vectors(shared):
    return lambda name: json.loads((shared / "vectors" / name).read_bytes())


def test_merkle_roots_and_proofs(vectors):
    published = vectors("rfc6962.json")
    leaves = [bytes.fromhex(leaf) for leaf in published["leaves"]]
    assert [merkle.MerkleTree(leaves[:size]).root().hex() for size in range(9)] == published[
        "roots"
    ]
    assert published["inclusion"]
    for case in published["inclusion"]:
        index, size = case["index"], case["size"]
        leaf, path = merkle.prove_inclusion(leaves, index, size)
        assert (leaf, [node.hex() for node in path]) == (leaves[index], case["proof"])
        root = bytes.fromhex(published["roots"][size])
        assert merkle.check_inclusion(leaf, index, size, path, root)


def root_by_definition(leaves):
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    split = max(1 << power for power in range(8) if 1 << power < len(leaves))
    halves = root_by_definition(leaves[:split]) + root_by_definition(leaves[split:])
    return sha256(b"\1" + halves).digest()


@given(st.integers(1, 70), st.data())
def test_a_proof_holds_for_its_own_leaf_and_place_only(size, data):
    leaves = [bytes([number]) for number in range(size)]
    index = data.draw(st.integers(0, size - 1))
    root = merkle.MerkleTree(leaves).root()
    assert root == root_by_definition(leaves)
    leaf, path = merkle.prove_inclusion(leaves, index, size)
    places = [
        at for at in range(-1, size + 2) if merkle.check_inclusion(leaf, at, size, path, root)
    ]
    assert places == [index]
    assert not merkle.check_inclusion(b"other", index, size, path, root)


def test_signed_note(vectors, tmp_path):
    published = vectors("signed-note.json")
    (tmp_path / "k.pub").write_text(published["verifier_key"])
    key, note = load_public_key(tmp_path / "k.pub"), parse_note(published["note"])
    assert (key.id.hex(), str(key)) == (published["key_id"], published["verifier_key"])
    assert (note.text, str(note)) == (published["text"], published["note"])
    assert key.signed(note)
    assert not key.signed(note._replace(text="Another message.\n"))


def test_checkpoint(vectors):
    published = vectors("signed-note.json")["checkpoint"]
    origin, size, root, _ = parse_checkpoint(published["note"])
    assert (origin, size, root.hex()) == (published["origin"], published["size"], published["root"])


def test_chainwatch_chains_verify_as_they_do_there(shared, vectors):
    cases = vectors("chainwatch/expected.json")
    assert {case["failure"] for case in cases} > {None}
    for case in cases:
        result = verify(shared / "vectors/chainwatch" / case["file"])
        failure = (result.failure.kind, result.failure.event) if result.failure else (None, None)
        assert failure == (KINDS.get(case["failure"]), case["at"]), case["file"]
        assert result.events == case["events"]


def test_chainwatch_chains_can_be_appended_to(shared, vectors, tmp_path):
    cases = vectors("chainwatch/expected.json")
    assert any(case["failure"] is None for case in cases)
    for case in cases:
        if case["failure"] is None:
            name = case["file"].removesuffix(".jsonl")
            shutil.copyfile(shared / "vectors/chainwatch" / case["file"], tmp_path / case["file"])
            Chain(tmp_path, name).append([Event("added", name, "note")])
            result = verify(name, dir=tmp_path)
            assert (result.ok, result.events) == (True, case["events"] + 1), name


@pytest.mark.parametrize("name", ["chain_001", "unicode", "numbers", "microseconds", "offsets"])
def test_recording_chainwatch_events_gives_the_same_chain(shared, cli, tmp_path, name):
    original = shared / f"vectors/chainwatch/{name}.jsonl"
    assert cli("record", original).code == 0
    ours = (tmp_path / f"chains/{name}.jsonl").read_bytes()
    assert [*map(json.loads, ours.splitlines())] == [*map(json.loads, original.open("rb"))]
