"""Proofs that one event is in a sealed chain. Checking one needs none of the other events."""

import json
from base64 import b64encode
from pathlib import Path

import msgspec

from upriver._errors import InputError
from upriver._ledger.consistency import BrokenChain, ChainFailure, unsigned
from upriver._ledger.event import Event, bare, parse_line
from upriver._ledger.paths import DEFAULT_FOLDER, StrPath, locate
from upriver._ledger.seals import merkle
from upriver._ledger.seals.checkpoint import (
    decode_base64,
    newer_format,
    origin_of,
    parse_checkpoint,
)
from upriver._ledger.seals.keys import PublicKey, load_public_key
from upriver._ledger.verifier import ChainVerifier

_VERSION = 1


class _Versioned(msgspec.Struct):
    upriver_proof: int


class _Proof(_Versioned, forbid_unknown_fields=True):
    line: str
    index: int
    path: list[str]
    seal: str


class NoSuchEvent(InputError):
    """The chain is sound, and has no event with the given id."""


class Proven(msgspec.Struct, frozen=True):
    """What a valid proof shows: an event, its index from 0, and the size of the sealed chain."""

    event: Event
    index: int
    sealed: int
    signer: str


def prove(chain: StrPath, event_id: str, *, dir: StrPath = DEFAULT_FOLDER) -> bytes:
    """The content of a proof file for the first event in `chain` with that id."""
    path, chain_id = locate(chain, dir)
    verifier = ChainVerifier(path, chain_id)
    places = [at for at, event in enumerate(verifier.read_file()) if event.event_id == event_id]
    if verifier.result.failure:
        raise BrokenChain(verifier.result.failure, path, "prove an event of")
    if not places:
        raise NoSuchEvent(f"the chain has no event '{event_id}'", file=str(path))
    index, seal = places[0], verifier.seal
    if seal is None or index >= seal.size:
        cause = f"no seal covers event '{event_id}'"
        raise InputError(cause, file=str(path), remedy="run `upriver seal` first")
    with path.open("rb") as file:
        leaf, siblings = merkle.prove_inclusion(filter(None, map(bare, file)), index, seal.size)
    proof = {
        "upriver_proof": _VERSION,
        "line": leaf.decode(),
        "index": index,
        "path": [b64encode(sibling).decode() for sibling in siblings],
        "seal": str(seal.note),
    }
    return json.dumps(proof, indent=2).encode() + b"\n"


def check_proof(file: StrPath, key: StrPath) -> Proven | ChainFailure:
    """What the proof in `file` shows under the public `key`, or why it is invalid.

    Raises InputError if the file is not a proof at all.
    """
    proof, public = _read(Path(file)), load_public_key(key)
    try:
        return _check(proof, public)
    except ValueError as error:
        return ChainFailure("bad-proof", f"The proof is damaged: {error}.")


def _check(proof: _Proof, key: PublicKey) -> Proven | ChainFailure:
    seal = parse_checkpoint(proof.seal)
    if not key.signed(seal.note):
        return unsigned("proof's seal", key.name)
    leaf, path = proof.line.encode(), [decode_base64(node) for node in proof.path]
    event, _ = parse_line(leaf)
    included = merkle.check_inclusion(leaf, proof.index, seal.size, path, seal.root)
    if not included or seal.origin != origin_of(event.chain_id):
        reason = f"Event '{event.event_id}' is not at that place in the sealed chain."
        return ChainFailure("bad-proof", reason, event.event_id)
    return Proven(event, proof.index, seal.size, key.name)


def _read(path: Path) -> _Proof:
    try:
        document = json.loads(path.read_bytes())
        version = msgspec.convert(document, _Versioned).upriver_proof
        if version > _VERSION:
            raise newer_format("proof", version, str(path))
        return msgspec.convert(document, _Proof)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"this is not a proof: {error}", file=str(path)) from None
