"""Bytes to `Run`s. The format is found from the content, never from the file's name."""

from upriver._formats.inputs import read, read_bytes, read_chain

__all__ = ["read", "read_bytes", "read_chain"]
