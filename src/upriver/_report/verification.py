"""The output of `verify` and `replay` for a chain, a folder or a proof, as text and as JSON."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from upriver._ledger.consistency import ChainFailure
from upriver._ledger.event import Event
from upriver._ledger.verifier import Verification

if TYPE_CHECKING:
    from upriver._ledger.proofs import Proven

SCHEMA = 1


def chain_lines(result: Verification) -> Iterator[str]:
    """The text of `verify`. An unsealed chain that passes gets one line, as in ChainWatch."""
    yield from _verdict_lines("Chain", result.failure)
    if result.signer is None:
        return
    if result.failure:
        yield ""
    checked = "checked against the key" if result.verified else "not verified"
    yield f"Consistent: {'yes' if result.consistent else 'no'}"
    yield f"Signed by: {result.signer} ({checked})"
    yield f"Events: {result.events} in the chain, {result.sealed} under the seal"


def chain_json(result: Verification) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "ok": result.ok,
        "chain": result.chain,
        "events": result.events,
        "consistent": result.consistent,
        "signer": result.signer,
        "sealed": result.sealed,
        "verified": result.verified,
        "failure": result.failure and _failure_json(result.failure),
    }


def audit_lines(
    results: Mapping[str, Verification], *, has_key: bool, has_state: bool
) -> Iterator[str]:
    """The text of `verify --all`: a line for each chain that fails, and a count."""
    failures = {name: result.failure for name, result in results.items() if result.failure}
    yield from (f"FAILED {name}: {failure.reason}" for name, failure in failures.items())
    if not has_key:
        yield "No signature was checked: give --key."
    if not has_state:
        yield "A chain that was deleted or rolled back with its seal is not noticed: give --state."
    events = sum(result.events for result in results.values())
    yield f"[upriver] {len(results)} chain(s) with {events} event(s), {len(failures)} failed"


def audit_json(results: Mapping[str, Verification]) -> dict[str, Any]:
    chains = [chain_json(result) | {"chain": name} for name, result in results.items()]
    return {"schema": SCHEMA, "ok": all(results.values()), "chains": chains}


def proof_lines(result: "Proven | ChainFailure") -> Iterator[str]:
    if isinstance(result, ChainFailure):
        yield from _verdict_lines("Proof", result)
        return
    yield from _verdict_lines("Proof", None)
    yield (
        f"Event '{result.event.event_id}' is number {result.index + 1} of {result.sealed}"
        f" in chain '{result.event.chain_id}', sealed by {result.signer}."
    )


def proof_json(result: "Proven | ChainFailure") -> dict[str, Any]:
    if isinstance(result, ChainFailure):
        return {"schema": SCHEMA, "ok": False, "failure": _failure_json(result)}
    return {
        "schema": SCHEMA,
        "ok": True,
        "failure": None,
        "event": event_json(result.event),
        "index": result.index,
        "sealed": result.sealed,
        "signer": result.signer,
    }


def event_json(event: Event) -> dict[str, Any]:
    return {
        "event_id": event.event_id,
        "chain_id": event.chain_id,
        "type": event.type,
        "name": event.name,
        "input": event.input,
        "output": event.output,
        "timestamp": event.timestamp,
        "parent_event": event.parent_event,
        "hash": event.hash,
    }


def _failure_json(failure: ChainFailure) -> dict[str, Any]:
    return {
        "kind": failure.kind,
        "reason": failure.reason,
        "event": failure.event,
        "line": failure.line,
    }


def _verdict_lines(subject: str, failure: ChainFailure | None) -> Iterator[str]:
    if failure is None:
        yield f"{subject} Verification: ✅ PASSED"
        return
    yield f"{subject} Verification: ❌ FAILED"
    yield f"Reason: {failure.reason}"
    if failure.event is not None:
        yield from ("", "Failure Cause:", f"The error occurred at event: {failure.event}")
        if failure.line:
            yield f"It is on line {failure.line}. Nothing from there on can be relied on."
