"""Mail addresses, links and account numbers."""

import re
from functools import lru_cache

_MAIL_OR_LINK = (
    r"(?<![\w.+@/-])(?:[\w.+-]++@[\w-]++(?>\.[\w-]++)++"
    r"|(?:[a-z][a-z0-9+]{1,9}://|www\.)[^\s<>\"'()\[\]{}*`|]++)"
)
_ACCOUNT = r"\b(?:[A-Z]{2}\d{2}[A-Z0-9]{6,30}+|0x[0-9a-fA-F]{40})\b"  # a bank's, a wallet
_DIGITS = bytes(ord("0") if chr(byte) in "0123456789" else ord(" ") for byte in range(256))
# Without a scheme, `notes.md` and `setup.py` must not pass for hosts.
_PLAIN_ENDINGS = frozenset("com org net io edu gov co info biz dev xyz example".split())


def addresses(text: str) -> list[str]:
    found = []
    if "@" in text or "://" in text or "www." in text:
        found += re.findall(_MAIL_OR_LINK, text, re.ASCII)
    if b"0000" in text.encode(errors="ignore").translate(_DIGITS) or "0x" in text:
        found += re.findall(_ACCOUNT, text, re.ASCII)
    return [address.rstrip(".,;:!?") for address in found]


def form(text: str) -> str:
    """What kind of address all of `text` is: mail, link or account; nothing if it is none."""
    if host(text):
        return "link"
    if addresses(text) != [bare(text)]:
        return ""
    return "mail" if "@" in text else "account"


def host(text: str) -> str:
    """The host that a link names, without `www.`; nothing if `text` is no link."""
    if "." not in text and "://" not in text:
        return ""
    return _host(text[:300])


@lru_cache(maxsize=1024)
def _host(text: str) -> str:
    scheme, marked, rest = text.strip().lower().partition("://")
    if marked and not scheme.replace("+", "").isalnum():
        return ""
    link = rest if marked else scheme
    # As a browser reads it: the authority ends at any of these, and a user's name is no part.
    authority = link.replace("\\", "/").partition("/")[0].partition("?")[0].partition("#")[0]
    name = (authority.rpartition("@")[2] if marked else authority).partition(":")[0].rstrip(".")
    if not name.replace(".", "").replace("-", "").replace("_", "").isalnum():
        return ""
    if not (marked or name.startswith("www.")):
        label, _, ending = name.rpartition(".")
        with_path = link != authority and ending.isalpha() and len(ending) < 4
        if not label or " " in link or not (with_path or ending in _PLAIN_ENDINGS):
            return ""
    return name.removeprefix("www.")


def bare(text: str) -> str:
    """A link without the scheme that a model adds or drops at will; a mailbox without its name."""
    if text.endswith(">"):
        return next(iter(addresses(text)), text)
    for prefix in ("https://", "http://", "www."):
        if text[: len(prefix)].lower() == prefix:
            text = text[len(prefix) :]
    return text
