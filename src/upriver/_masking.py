"""Finds secrets in text, and hides them."""

import re
from collections.abc import Callable

# What the recorder writes in a secret's place. It counts as a secret, so that a flow of one
# is still found in a chain, but it needs no further hiding.
_PLACEHOLDER = "[secret:{}]"

# Each pattern runs only on text that holds one of its anchors. Group 1 is the secret.
_TOKENS = (
    (("[secret:",), r"(\[secret:[0-9a-f]{16}\])"),
    (("sk-", "k_live_", "k_test_"), r"(?<![A-Za-z0-9])((?:sk-|[sr]k_(?:live|test)_)[\w-]{12,}+)"),
    (("akia", "asia"), r"\b((?:AKIA|ASIA)[0-9A-Z]{16})\b"),
    (("ghp_", "gho_", "ghs_", "ghu_", "ghr_"), r"\b(gh[posur]_\w{20,}+)"),
    (("github_pat_", "glpat-", "npm_", "hf_"), r"\b((?:github_pat_|glpat-|npm_|hf_)[\w-]{20,}+)"),
    (("xox",), r"\b(xox[abeprs]-[\w-]{10,}+)"),
    (("aiza",), r"\b(AIza[\w-]{30,}+)"),
    (("eyj",), r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+)"),
    (
        ("private key",),
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*+(?:-----END [A-Z ]{0,32}-----)?)",
    ),
    (("bearer ", "basic "), r"\b(?:[Bb]earer|Basic) ((?=[A-Za-z]*+[\d_.=-])[\w.~+/=-]{16,}+)"),
    (("://",), r"://[^\s/:@\"']{0,64}+:([^\s/@\"']{3,128}+)@"),
    (
        ("key", "secret", "token", "passw", "pwd", "credential"),
        r"(?i:(?:api|access|secret|private|signing)[ _-]?key|secret|token|passw(?:or)?d|pwd"
        r"|credentials?)(?:\\?[\"'])?(?:\s{0,3}[:=]\s{0,3}| is:? )(?:\\?[\"'])?"
        r"((?=[A-Za-z]*+[\d_!@#$%+-])[^\s\"'\\,;&<>(){}\[\]]{6,}+)",
    ),
)


def find_secrets(text: str) -> list[tuple[int, int]]:
    """Where the secrets in `text` start and end, in order and not overlapping."""
    lowered = text.lower()
    spans = sorted(
        found.span(1)
        for anchors, pattern in _TOKENS
        if any(anchor in lowered for anchor in anchors)
        for found in re.finditer(pattern, text, re.ASCII)
    )
    merged: list[tuple[int, int]] = []
    for start, end in spans:
        end = start + len(text[start:end].rstrip("."))
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def mask(text: str) -> str:
    """`text` for people to read: of each secret, at most a telling prefix is left."""
    return _replace(text, lambda secret: f"{secret[:4] if len(secret) >= 20 else ''}****")


def redact(text: str, key: bytes) -> str:
    """`text` for storing: each secret becomes a placeholder that is stable under `key`."""

    def placeholder(secret: str) -> str:
        import hmac

        digest = hmac.digest(key, secret.encode(errors="surrogatepass"), "sha256")
        return _PLACEHOLDER.format(digest[:8].hex())

    return _replace(text, placeholder)


def _replace(text: str, hide: Callable[[str], str]) -> str:
    pieces, done = [], 0
    for start, end in find_secrets(text):
        if not text.startswith("[secret:", start):
            pieces += [text[done:start], hide(text[start:end])]
            done = end
    return "".join([*pieces, text[done:]])
