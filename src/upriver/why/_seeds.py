"""Derives the seeds of replays, so that an investigation can be repeated."""

import hashlib


def derive_seed(*parts: object) -> int:
    """A seed that depends only on `parts`. It has 31 bits, which every server accepts."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:4]) >> 1
