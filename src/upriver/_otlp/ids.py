"""Trace and span ids."""

import binascii
import re
from base64 import b64decode
from typing import Any


def identifier(value: Any, size: int) -> str:
    """An id of `size` bytes as lower-case hex, from hex, base64 or a number.

    For reading: any other text is kept as it is, and an id of all zeros is empty.
    """
    if type(value) is int:
        return f"{value:0{size * 2}x}" if value else ""
    text = value.removeprefix("0x") if type(value) is str else ""
    if len(text) == size * 2 and text.isalnum():
        return text.lower() if text.strip("0") else ""
    if len(text) == (size + 2) // 3 * 4 and text.endswith("="):
        try:
            return binascii.a2b_base64(text.replace("-", "+").replace("_", "/")).hex()
        except ValueError:
            return text
    return text


def valid_id(value: object, size: int) -> str:
    """An id of `size` bytes as lower-case hex, from hex or base64.

    For storing, where the id names a file: anything else, or all zeros, gives an empty string.
    """
    if not isinstance(value, str):
        return ""
    try:
        raw = bytes.fromhex(value) if re.fullmatch("[0-9A-Fa-f]+", value) else b64decode(value)
    except ValueError:
        return ""
    return raw.hex() if len(raw) == size and any(raw) else ""
