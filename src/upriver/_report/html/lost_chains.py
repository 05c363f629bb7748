"""Sealed chains that were deleted, emptied or replaced. Their seals show that they existed."""

import os
from collections.abc import Iterable
from pathlib import Path

from upriver._ledger.verifier import ChainVerifier
from upriver._model import ChainState, Run


def chains_of_seals(files: Iterable[str]) -> list[str]:
    """The chain's file for each seal among `files`."""
    return [f"{file.removesuffix('.seal')}.jsonl" for file in files if file.endswith(".seal")]


def lost_chain(file: str) -> Run:
    """A run with no step and a broken chain, for a sealed file that gave no event."""
    seal = ChainVerifier(Path(file)).seal
    signer, size = (seal.note.signatures[0].name, seal.size) if seal else ("", 0)
    covered = f"The seal covers {size:,} of its events" if seal else "The chain has a seal"
    fate = (
        "its file holds no event that can be read" if os.path.exists(file) else "its file is gone"
    )
    chain = ChainState(0, cause=f"{covered}, but {fate}.", signer=signer, sealed=size)
    return Run(Path(file).stem, file, gaps=["the chain's events are lost"], chain=chain)
