"""Merkle trees as RFC 6962 defines them in section 2.1. tests/ledger checks the RFC's vectors."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import islice


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\0" + leaf).digest()


def _node_hash(left: bytes, right: bytes) -> bytes:
    return sha256(b"\1" + left + right).digest()


class MerkleTree:
    """A growing tree. It keeps only the root of a full subtree for each 1 bit of `size`."""

    def __init__(self, leaves: Iterable[bytes] = ()) -> None:
        self.size = 0
        self._peaks: list[bytes] = []
        for leaf in leaves:
            self.add(leaf)

    def add(self, leaf: bytes) -> None:
        node, carry = leaf_hash(leaf), self.size
        while carry & 1:
            node = _node_hash(self._peaks.pop(), node)
            carry >>= 1
        self._peaks.append(node)
        self.size += 1

    def root(self) -> bytes:
        if not self._peaks:
            return sha256().digest()
        node = self._peaks[-1]
        for peak in reversed(self._peaks[:-1]):
            node = _node_hash(peak, node)
        return node


def _siblings(index: int, size: int) -> list[range]:
    """The leaves under each node of an audit path (section 2.1.1), from the leaf upwards."""
    found, start, end = [], 0, size
    while end - start > 1:
        split = start + (1 << (end - start - 1).bit_length() - 1)
        if index < split:
            found.append(range(split, end))
            end = split
        else:
            found.append(range(start, split))
            start = split
    return found[::-1]


def prove_inclusion(leaves: Iterable[bytes], index: int, size: int) -> tuple[bytes, list[bytes]]:
    """Leaf `index` and its audit path in the tree of the first `size` leaves, in one pass."""
    siblings, rest = _siblings(index, size), iter(leaves)
    before = [span for span in reversed(siblings) if span.start < index]
    after = [span for span in siblings if span.start > index]
    roots = {span: MerkleTree(islice(rest, len(span))).root() for span in before}
    leaf = next(rest, b"")
    roots |= {span: MerkleTree(islice(rest, len(span))).root() for span in after}
    return leaf, [roots[span] for span in siblings]


def check_inclusion(leaf: bytes, index: int, size: int, path: Sequence[bytes], root: bytes) -> bool:
    """Whether `path` proves that `leaf` is at `index` in the tree with this size and root."""
    siblings = _siblings(index, size)
    if not 0 <= index < size or len(path) != len(siblings):
        return False
    node = leaf_hash(leaf)
    for span, sibling in zip(siblings, path, strict=True):
        node = _node_hash(sibling, node) if span.start < index else _node_hash(node, sibling)
    return node == root
