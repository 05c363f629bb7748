"""Secrets in stored texts."""

from upriver.why._masking import excerpt

SECRET = "sk-live0123456789abcdefghij"


def test_a_secret_is_masked_before_it_is_cut():
    assert SECRET[:10] not in excerpt("x" * 1989 + f" {SECRET} and more")
