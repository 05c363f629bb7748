"""Holds a run's chain against a public key, for `--key`."""

from typing import TYPE_CHECKING

from msgspec import structs

from upriver._model import ChainState, Run

if TYPE_CHECKING:
    from upriver._ledger.seals.keys import PublicKey

_NO_CHAIN = "This trace is not in a chain, so the key has not sealed it."


def check_signature(run: Run, key: "PublicKey | None") -> Run:
    """`run`, with `chain.verified` set if `key` sealed every event, and else `chain.cause`.

    The seal is the one that the reader matched the events with. No file is read again. A run that
    is in no chain fails, or else a plain trace put in a chain's place would pass.
    """
    chain = run.chain
    if key is None or (chain and chain.cause):
        return run
    if chain is None:
        return structs.replace(run, chain=ChainState(0, cause=_NO_CHAIN))
    from upriver._ledger.consistency import unsigned
    from upriver._ledger.seals.checkpoint import parse_note
    from upriver._ledger.verifier import short_seal

    if not chain.seal:
        chain = structs.replace(chain, cause="The seal is missing.")
    elif not key.signed(parse_note(chain.seal)):
        chain = structs.replace(chain, cause=unsigned("seal", key.name).reason)
    elif chain.sealed < chain.events:
        chain = structs.replace(chain, cause=short_seal(chain.sealed, chain.events).reason)
    else:
        chain = structs.replace(chain, verified=True, signer=key.name)
    return structs.replace(run, chain=chain)
