"""No change to the events of a sealed chain passes, and each failure says what happened."""

import io
import json
import shutil
from contextlib import suppress
from itertools import combinations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from upriver import UpriverError, verify
from upriver._ledger.consistency import BrokenChain, ConsistencyCheck
from upriver._ledger.event import Event
from upriver._ledger.sealer import seal
from upriver._ledger.seals.keys import keygen
from upriver._ledger.writer import Chain

reusing_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def failure_of(sealed, lines, **options):
    sealed.path.unlink()  # some file systems sync a file that is overwritten
    sealed.path.write_bytes(b"".join(lines))
    return verify(sealed.path, **{"key": sealed.public, **options}).failure


def rebuild(sealed, events):
    sealed.path.unlink()
    Chain(sealed.path.parent, "c").append(events)


def test_an_untouched_chain_passes(sealed):
    result = verify("c", dir=sealed.path.parent, key=sealed.public)
    assert result
    assert (result.events, result.sealed, result.signer, result.verified) == (5, 5, "k", True)


def test_every_single_byte_edit_of_an_event_fails(tmp_path):
    """All 255 other values of every byte, and its removal."""
    chain = Chain(tmp_path, "c")
    chain.append([Event("a", "c", "t", input={"é": 1.0}, timestamp="2026-01-01")])
    checkpoint = seal(chain.path, key=keygen(tmp_path / "k")[0])
    line, passed = chain.path.read_bytes(), set()
    for at in range(len(line)):
        for edit in {b"", *(bytes([value]) for value in range(256))} - {line[at : at + 1]}:
            walk = ConsistencyCheck([checkpoint])
            list(walk.read(io.BytesIO(line[:at] + edit + line[at + 1 :])))
            if not (walk.failure or walk.against(checkpoint, "seal")):
                passed.add((line[at : at + 1], edit))
    assert passed == {(b"\n", blank) for blank in (b"", b" ", b"\t", b"\r")}


def test_a_flipped_bit_in_any_byte_of_the_chain_fails(sealed):
    data = sealed.path.read_bytes()
    for at in range(len(data)):
        assert failure_of(sealed, [data[:at], bytes([data[at] ^ 1]), data[at + 1 :]]), at


def test_a_flipped_bit_in_any_byte_of_the_seal_fails(sealed):
    path = sealed.path.with_suffix(".seal")
    data = path.read_bytes()
    for at in range(len(data) - 1):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        assert not verify(sealed.path, key=sealed.public), at


def test_every_deletion_fails(sealed):
    lines = sealed.lines
    for size in range(len(lines)):
        for kept in combinations(lines, size):
            assert failure_of(sealed, kept).kind in ("missing-event", "cut")


def test_every_swap_fails(sealed):
    lines = sealed.lines
    for one, other in combinations(range(len(lines)), 2):
        swapped = lines.copy()
        swapped[one], swapped[other] = lines[other], lines[one]
        assert failure_of(sealed, swapped).kind == "broken-link"


def test_every_insertion_fails(sealed, events):
    lines = sealed.lines
    for at in range(len(lines) + 1):
        sealed.path.write_bytes(b"".join(lines[:at]))
        Chain(sealed.path.parent, "c").append(events("forged"))
        for inserted in (sealed.lines[-1], *lines):
            assert failure_of(sealed, [*lines[:at], inserted, *lines[at:]])


def test_every_cut_tail_fails_as_cut_and_not_as_torn(sealed):
    data = sealed.path.read_bytes()
    for size in range(len(data) - 1):
        assert failure_of(sealed, [data[:size]]).kind == "cut", size


@pytest.mark.parametrize("with_key", [True, False])
def test_a_rebuilt_chain_is_consistent_but_fails_its_seal(sealed, events, with_key):
    rebuild(sealed, events("e1", "e2", "e3", "e4", "e5", output={"ok": False}))
    result = verify(sealed.path, key=sealed.public if with_key else None)
    assert (result.consistent, result.verified, result.failure.kind) == (True, False, "rewritten")


def test_a_rebuilt_chain_fails_without_a_seal_and_with_an_impostors(sealed, events, tmp_path):
    rebuild(sealed, events("x"))
    sealed.path.with_suffix(".seal").unlink()
    assert verify(sealed.path, key=sealed.public).failure.kind == "unsealed"
    seal(sealed.path, key=keygen(tmp_path / "impostor/k")[0])
    assert verify(sealed.path, key=sealed.public).failure.kind == "bad-signature"


def test_events_after_the_seal_fail_only_with_the_key(sealed, events):
    Chain(sealed.path.parent, "c").append(events("e6"))
    assert (verify(sealed.path).ok, verify(sealed.path).sealed) == (True, 5)
    assert "covers 5 of 6" in verify(sealed.path, key=sealed.public).failure.reason


def test_a_rollback_to_an_older_seal_is_caught_by_a_checkpoint(sealed, events, tmp_path):
    beside = sealed.path.with_suffix(".seal")
    lines, older = sealed.lines, shutil.copy(beside, tmp_path / "older")
    Chain(sealed.path.parent, "c").append(events("e6"))
    seal(sealed.path, key=sealed.private)
    assert verify(sealed.path, key=sealed.public, checkpoint=older)
    newer = shutil.copy(beside, tmp_path / "newer")
    shutil.copy(older, beside)
    assert failure_of(sealed, lines) is None
    assert failure_of(sealed, lines, checkpoint=newer).kind == "cut"


def test_another_sealed_chain_cannot_stand_in(sealed):
    for suffix in (".jsonl", ".seal"):
        shutil.copy(sealed.path.with_suffix(suffix), sealed.path.with_name(f"d{suffix}"))
    assert verify("d", dir=sealed.path.parent, key=sealed.public).failure.kind == "wrong-chain"


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (b"true", b"false", "hash-mismatch"),
        (b'"parent_event":"e2"', b'"parent_event":"e1"', "broken-link"),
        (b'"timestamp":"2', b'"timestamp":"1', "out-of-order"),
        (b'"hash"', b'"approved":true,"hash"', "malformed"),
        (b'"output"', b'"output":{"ok":false},"output"', "malformed"),
        (b'{"ok"', b'{"ok":false,"ok"', "malformed"),
        (b"true", b"[" * 100_000, "malformed"),
        (b"true", b"[" * 900 + b"]" * 900, "malformed"),
        (b"true", b"NaN", "malformed"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_failure_names_its_event_line_and_cause(sealed, old, new, kind):
    lines = sealed.lines
    lines[2] = lines[2].replace(old, new)
    failure = failure_of(sealed, lines, key=None)
    assert (failure.kind, failure.event, failure.line) == (kind, "e3", 3)


def test_a_missing_event_is_named(sealed):
    lines = sealed.lines
    failure = failure_of(sealed, lines[:2] + lines[3:])
    assert (failure.event, failure.reason[:18]) == ("e4", "Missing event 'e3'")


def test_an_emptied_file_fails_without_any_seal(sealed):
    sealed.path.with_suffix(".seal").unlink()
    assert failure_of(sealed, [], key=None).kind == "empty"


def test_files_that_went_through_windows_still_verify(sealed):
    for path in (sealed.path, sealed.path.with_suffix(".seal"), sealed.public):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert verify(sealed.path, key=sealed.public)


@pytest.mark.parametrize("damage", ["edit", "cut", "rebuild"])
def test_seal_refuses_what_does_not_extend_the_last_seal(sealed, events, damage):
    before = sealed.path.with_suffix(".seal").read_bytes()
    if damage == "rebuild":
        rebuild(sealed, events(*range(9)))
    else:
        edited = [line.replace(b"true", b"null") for line in sealed.lines]
        sealed.path.write_bytes(b"".join(edited if damage == "edit" else sealed.lines[:3]))
    with pytest.raises(BrokenChain):
        seal(sealed.path, key=sealed.private)
    assert sealed.path.with_suffix(".seal").read_bytes() == before


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=30),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=8,
)


@reusing_fixtures
@given(st.lists(st.tuples(st.integers(0, 1400), st.integers(0, 40), st.binary(max_size=8))))
def test_fuzzed_bytes_never_crash_the_verifier_or_pass_changed(sealed, splices):
    data = original = sealed.path.read_bytes()
    for at, length, inserted in splices:
        data = data[:at] + inserted + data[at + length :]
    failure = failure_of(sealed, [data])
    sealed.path.write_bytes(original)
    assert (failure is None) == (data.split() == original.split())


@reusing_fixtures
@given(st.integers(0, 4), st.sampled_from(Event.__struct_fields__), json_values)
def test_a_fuzzed_field_fails_even_without_a_seal(sealed, at, field, value):
    sealed.path.with_suffix(".seal").unlink(missing_ok=True)
    original, lines = sealed.path.read_bytes(), sealed.lines
    event = json.loads(lines[at])
    lines[at] = json.dumps({**event, field: value}).encode() + b"\n"
    failure = failure_of(sealed, lines, key=None)
    sealed.path.write_bytes(original)
    assert (failure is None) == (event[field] == value)


@reusing_fixtures
@given(st.binary() | st.text().map(str.encode))
def test_a_fuzzed_seal_or_key_never_passes(sealed, tmp_path, data):
    (tmp_path / "fuzzed").write_bytes(data)
    for options in ({"key": tmp_path / "fuzzed"}, {"checkpoint": tmp_path / "fuzzed"}):
        with suppress(UpriverError):
            assert not verify(sealed.path, **options)


@reusing_fixtures
@given(st.dictionaries(st.text(max_size=3) | st.integers(), json_values), st.text())
def test_whatever_is_appended_verifies(tmp_path, value, name):
    chain = Chain(tmp_path, "fuzzed")
    chain.path.unlink(missing_ok=True)
    chain.append([Event("e", "fuzzed", "t", name + "\ud800", value, {"pair": (1, 2)})])
    assert verify(chain.path)
