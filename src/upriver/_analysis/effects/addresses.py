"""Mail addresses, links, hosts and account numbers."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from upriver._analysis.effects.model import Target, TargetKind
from upriver._lexicon import WordLists

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_WORDS = WordLists("paths")
_MAIL_OR_LINK = (
    r"(?<![\w.+@/-])(?:[\w.+-]++@[\w-]++(?>\.[\w-]++)++"
    r"|(?:[a-z][a-z0-9+]{1,14}://|www\.)[^\s<>\"'()\[\]{}*`|]++)"
)
_ACCOUNT = r"\b(?:[A-Z]{2}\d{2}[A-Z0-9]{6,30}+|0x[0-9a-fA-F]{40})\b"  # a bank's, a wallet
_DIGITS = bytes(ord("0") if chr(byte) in "0123456789" else ord(" ") for byte in range(256))
_SCHEME = re.compile(r"(?ai)(?:https://)?(?:http://)?(?:www\.)?")
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"


def addresses(text: str) -> list[str]:
    """The mail addresses, links and account numbers in `text`."""
    found = []
    if "@" in text or "://" in text or "www." in text:
        found += re.findall(_MAIL_OR_LINK, text, re.ASCII)
    if b"0000" in text.encode(errors="ignore").translate(_DIGITS) or "0x" in text:
        found += re.findall(_ACCOUNT, text, re.ASCII)
    return [address.rstrip(".,;:!?") for address in found]


def form(text: str) -> str:
    """What kind of address all of `text` is: "mail", "link" or "account"; "" if it is none."""
    if host(text):
        return "link"
    if addresses(text) != [bare(text)] or "://" in text:
        return ""
    return "mail" if "@" in text else "account"


def bare(text: str) -> str:
    """A link without the scheme that a model adds or drops at will; a mailbox without its name."""
    if text.endswith(">"):
        return next(iter(addresses(text)), text)
    return _SCHEME.sub("", text, count=1)


def host(text: str) -> str:
    """The host that a link names, without `www.`; "" if `text` is no link.

    Without a scheme, it must end in a public suffix that is no common file extension: `setup.py`
    and `notes.md` are not hosts.
    """
    if "." not in text and "://" not in text:
        return ""
    return _host(text[:2048])


@lru_cache(maxsize=1024)
def _host(text: str) -> str:
    text = text.strip().lower()
    scheme, marked, rest = text.partition("://")
    if marked and scheme.replace("+", "").isalnum():
        name = "" if scheme == "file" else host_of_endpoint(rest)
        return name if re.fullmatch(r"[\w.:-]+", name) else ""
    found = re.fullmatch(r"((?>[\w-]++\.)++[\w-]++)\.?(?::\d+)?([/?#]\S*)?", text)
    if not found:
        return ""
    name, ending = found[1], found[1].rpartition(".")[2]
    if name.startswith("www.") or ending in _WORDS.plain_suffixes or re.fullmatch(_IPV4, name):
        return name.removeprefix("www.")
    if not ending.isalpha() or (ending in _WORDS.extensions and not found[2]):
        return ""
    return name if _suffixes().privatesuffix(name, accept_unknown=False) else ""


@lru_cache(maxsize=1024)
def host_of_endpoint(text: str) -> str:
    """The host of what is known to be a network address: `me@box:/tmp`, `db:5432`, a link."""
    rest = re.sub(r"^[\w+]+://", "", text.strip().lower())
    # As a browser reads it: the authority ends at any of these, and a user's name is no part.
    name = re.split(r"[/\\?#]", rest, maxsplit=1)[0].rpartition("@")[2]
    name = name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]
    return name.rstrip(".").removeprefix("www.")


def site(name: str) -> str:
    """The part of a host that one owner registers: `example.co.uk`, `someone.github.io`."""
    if ":" in name or re.fullmatch(_IPV4, name):
        return name
    if name.count(".") < 2 and name.islower() and not name.endswith("."):
        return name  # nothing shorter can be registered, and the list is slow to load
    return _suffixes().privatesuffix(name) or name


def tenant(link: str) -> str:
    """The host of a link, and its owner where anyone can publish on that host: `github.com/ann`."""
    name = host(link)
    if name not in _WORDS.shared_hosts:
        return name
    path = link.lower().partition(name)[2].partition("?")[0].split("/")[1:]
    return "/".join([name, *[part for part in path if part not in _WORDS.shared_folders][:1]])


def is_loopback(name: str) -> bool:
    """Whether the host is this machine."""
    return name in ("localhost", "::1", "0.0.0.0", "host.docker.internal") or bool(
        name.startswith("127.") and re.fullmatch(_IPV4, name)
    )


def endpoint_targets(text: str) -> tuple[Target, ...]:
    """The host of a network address, and the address itself if it says more."""
    if not (name := host_of_endpoint(re.sub(r"\$\([^()]*+\)|`[^`]*+`", "", text)).strip(".")):
        return (Target(TargetKind.ADDRESS, text),)
    whole = () if name == text.lower() else (Target(TargetKind.ADDRESS, text),)
    return (Target(TargetKind.HOST, name), *whole)


def address_targets(texts: Iterable[str]) -> tuple[Target, ...]:
    """Each address in `texts`, and the host of each link."""
    found: list[Target] = []
    for address in (address for text in texts for address in addresses(text)):
        if name := host(address):
            found.append(Target(TargetKind.HOST, name))
        if name or "://" not in address:
            found.append(Target(TargetKind.ADDRESS, address))
    return tuple(dict.fromkeys(found))


@cache
def _suffixes() -> "PublicSuffixList":
    """The Public Suffix List, from the copy that the library ships."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_encoded_idn=False)
