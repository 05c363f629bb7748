"""x"""

import hashlib


def derive_seed(*parts: object) -> int:
    """A seed that depends on `parts` alone, in 31 bits, which every server takes."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:4]) >> 1
