"""Verifies every chain in a folder, and finds those that are missing."""

import os
from collections.abc import Iterator
from pathlib import Path

from upriver._errors import InputError
from upriver._ledger.consistency import ChainFailure
from upriver._ledger.paths import CHAIN_SUFFIX, SEAL_SUFFIX, StrPath, seal_path
from upriver._ledger.seals.checkpoint import read_checkpoint
from upriver._ledger.verifier import ChainVerifier, Verification, public_key


def verify_all(
    folder: StrPath, key: StrPath | None = None, state: StrPath | None = None
) -> dict[str, Verification]:
    """The result for each chain in `folder`, by the name of its file and in that order.

    A chain also counts if only its seal is left, or only the signer's last seal in `state`. It
    must extend that seal. Raises InputError if there is no chain at all.
    """
    public, chains = public_key(key), Path(folder)
    # The state is listed first: the signer writes a chain before it writes the seal there.
    signed = set() if state is None else set(_names(Path(state), SEAL_SUFFIX))
    is_gone = bool(signed) and not chains.exists()
    present = () if is_gone else _names(chains, CHAIN_SUFFIX, SEAL_SUFFIX)
    if not (names := sorted(signed.union(present))):
        raise InputError("there is no chain here", file=str(folder), remedy="give --dir")
    if state is not None and not signed:
        remedy = "give the signer's state, such as NAME.state beside NAME.key"
        raise InputError("there is no seal here", file=str(state), remedy=remedy)

    def verified(name: str) -> Verification:
        path = chains / f"{name}{CHAIN_SUFFIX}"
        kept = None if state is None else Path(state, seal_path(path).name)
        try:
            last = read_checkpoint(kept) if kept and kept.exists() else None
        except (OSError, ValueError) as error:
            return _failed(name, "bad-seal", f"The signer's last seal is damaged: {error}.")
        try:
            return ChainVerifier(path, name, public, last, "signer's last seal").run()
        except FileNotFoundError:
            proof = f"the signer sealed {last.size} event(s) of it" if last else "its seal is there"
            return _failed(name, "missing", f"The chain is missing, and {proof}.")
        except (OSError, InputError) as error:
            cause = error.strerror if isinstance(error, OSError) else error.detail
            return _failed(name, "unreadable", f"The chain cannot be read: {cause}.")

    return {name: verified(name) for name in names}


def _names(folder: Path, *suffixes: str) -> Iterator[str]:
    try:
        files = os.listdir(folder)
    except OSError as error:
        raise InputError(f"cannot list the folder: {error.strerror}", file=str(folder)) from None
    for name, suffix in map(os.path.splitext, files):
        if suffix in suffixes and not name.startswith("."):
            yield name


def _failed(name: str, kind: str, reason: str) -> Verification:
    return Verification(chain=name, events=0, consistent=False, failure=ChainFailure(kind, reason))
