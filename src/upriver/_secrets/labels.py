"""Which names label a secret, such as `DB_PASSWORD_REPLICA`, and which values fit such a label."""

from collections.abc import Callable
from functools import lru_cache
from string import ascii_letters, digits
from typing import NamedTuple

from upriver._secrets.syntax import (
    Span,
    Text,
    compiled,
    is_more_than_words,
    is_stand_in,
    looks_generated,
)

HINTS = (
    *("key", "token", "secret", "pass", "pw", "psk", "cred", "auth", "jwt", "sessi", ".sid"),
    *("pat", "_sk", "bearer", "kennwort", "wachtwoord", "senha", "pepper", "_salt"),
)
_KINDS = ("password", "secret", "token", "key")
_LONGEST_NAME = 40  # characters on each side of a hint
_NAME_CHARACTERS = f"{ascii_letters}{digits}_.- "
# What follows a hint: the end of its word, which rules out `author` and `passed`, and other words.
_REST_OF_NAME = rf"""(?i:word|wort|wd|d|phrase|code|ential|on_?id|e)?s?(?![a-z])
    (?>\w|[.-](?=\w)){{0,{_LONGEST_NAME}}}+(?!\w)"""

# These three match a name's words, in lower case and joined by `_`.
_LABEL = r"""(?:
      (?P<password>passw(?:or)?d|pass_?(?:phrase|code)|pwd|_pw|psk
        | (?:_|require|key|store|bind|ssh|db|admin|user|root|smtp)pass
        | passwort|kennwort|wachtwoord|de_passe|_senha)
    | (?P<secret>secret(?:_?key)?|pepper)
    | (?P<token>token|credentials?|_creds?|_jwt|_bearer|[a-z]_pat|(?:_|master)auth
        | jsessionid|phpsessid|connect_sid|net_session_?id
        | (?:api|access|private|signing|auth|encryption|master|account|subscription|client|app
            |license|shared|consumer|admin|service|session|functions|deploy|hmac|jwt|role)_?key)
    | (?P<key>key|[a-z]_salt|[a-z]_sk|_pat))(?P<plural>s)?\Z"""
_PUBLIC_LABEL = r"""(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor
    |sync|resume|delta|idempotency|cancellation|request|first|last|per|eos|bos|pad|unk|stop|max
    |public|pub|publishable|primary|foreign|partition|sort|cache|object|project|issue
    |row|item|record|entity|resource|thread|message|file|lookup|unique|dedupe?|routing|site|host)
    _?(?:token|key)s?\Z | (?:input|output|prompt|completion|total|cached|reasoning)_?tokens\Z
    | _o_auth\Z"""
# After a label, these words leave it the secret itself.
_SAME = r"""(?>_(?:base|data|value|string|text|plain|hash|prod(?:uction)?|staging|dev|test|live
    |new|old|confirm(?:ation)?|v|\d++)(?![a-z]))*+"""
# And these make it a fact about the secret.
_ABOUT = r"""_(?:id|uid|uuid|name|file|path|dir|folder|url|uri|endpoint|host|arn|ref|type
    |kind|format|version|prefix|suffix|hint|label|field|header|param|env|var|length|len|size|count
    |limit|min|max|ttl|timeout|expiry|expires|expiration|lifetime|at|date|time|age|policy|mode
    |method|algorithm|alg|encoding|encryption|hasher|scheme|provider|backend|store|source|scope
    |issuer|audience|owner|username|email|enabled|required|authentication|pattern|regex|error
    |message|prompt|fingerprint|sha|digest|checksum|etag|address|public|region|usage)s?\Z"""
_SENTENCE = r"(?i)\b(?:is|the|to|of|for|not|be|must|too|your|password|required)\b|[^\w\s-]"
_WORD = r"(?i)(?=..)[^aeiouy]{0,3}+(?>[aeiouy]{1,3}+q?[^aeiouyjq]{0,4}+)++|str"  # it can be spoken
# Letters with a digit or a symbol, and no option, path, code, form's field or name like `Utf8Text`.
_CHOSEN_PASSWORD = r"""(?!-|.*(?:[=:/(]|[a-z][_.-][a-z])|password\d\Z)(?=.*[A-Za-z])
    (?![A-Z][a-z]++\d[A-Z][a-z]++\Z)(?:.*\d|.+[!@\#$%^])"""
# An environment variable with a label inside its name, and a value that is no word, number or path.
_SETTING = r"""(?=\w*(?:PASSWORD|SECRET|._KEY|._TOKEN|._PASS))[A-Z\d_]++
    =(?=.*[a-z])(?=.*\d)[^\s.:/]{8,}+"""
_LETTERS_AND_DIGITS = r"(?=\d*+[A-Za-z])(?=\D*+\d)[A-Za-z0-9]++"
_MEASURE = r"[\d.+-]++(?:e[+-]?\d{1,3})?m?s?"
# A UUID, an id with its type before it, another field, a path, a file, code or a long name.
_ID = r"""[0-9a-f]{8}-[0-9a-f]{4}- | (?:call|toolu|msg|req|resp|run|chatcmpl)[_-] | \w++[=:]\w
    | [\w.-]*/[a-z_.-]++/ | .*\.[a-z]{2,4}\Z | [\w.:!]{3,}+[(\[] | (?:\w++-){4}
    | [a-z]++\d?(?:-[a-z]++){2}"""


class Label(NamedTuple):
    """A `key` is as often an id as a secret, so its value must be long and random."""

    kind: str  # one of _KINDS
    name: str
    is_exact: bool  # false if other words follow, which may change its meaning
    is_plural: bool


class Labelled(NamedTuple):
    """A label in a text."""

    label: Label
    start: int  # of its hint
    hint_end: int
    end: int  # of its name


# As a `Finder`, but it is called only where a hint is part of a label.
LabelFinder = Callable[[Text, Labelled], tuple[list[Span], int]]


def label_at(text: Text, start: int, end: int) -> Labelled | None:
    """The label that the hint from `start` to `end` is part of, if any."""
    if not (rest := compiled(_REST_OF_NAME).match(text.raw, end)):
        return None
    before = text.raw[max(start - _LONGEST_NAME, 0) : start]
    other = before.rstrip(_NAME_CHARACTERS)
    words = before[len(other) + other.endswith("\\") :] + text.raw[start : rest.end()]
    label = label_of(" ".join(words.rsplit(" ", 2)[-2:]))
    return Labelled(label, start, end, rest.end()) if label else None


@lru_cache(4096)
def label_of(words: str) -> Label | None:
    """The label that is the last of `words`. The word before it may qualify it: `API key`."""
    before, name = f" {words}".split(" ")[-2:]
    head, tail = _joined(before) + _joined(name), ""
    while len(head) > len(_joined(before)) and not compiled(_PUBLIC_LABEL).search(head):
        if found := compiled(_LABEL).search(head):
            if compiled(_ABOUT).search(tail):
                return None
            is_exact = compiled(_SAME).fullmatch(tail) and not found["plural"]
            kind = next(kind for kind in _KINDS if found[kind])
            if kind == "key" and "_KEY" in f"_{name}":  # an environment variable
                kind = "token"
            return Label(kind, name, bool(is_exact), bool(compiled("[^s]s$").search(head)))
        head, _, word = head.rpartition("_")
        tail = f"_{word}{tail}"
    return None


def _joined(name: str) -> str:
    """`apiKey2` as `_api_key_2`."""
    words = compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]++|\d++").findall(name)
    return "".join(f"_{word}" for word in words).lower()


def fits(value: str, label: Label, *, is_literal: bool) -> bool:
    """Whether `value`, which is plainly given for `label`, is a secret.

    People choose plain words for passwords. Those count if the syntax shows them to be literals.
    """
    if not label.is_exact or label.kind == "key":
        is_setting = compiled(_SETTING).fullmatch(f"{label.name}={value}")
        return stands_out(value, label) or bool(is_setting and not is_stand_in(value))
    if len(value) < 6 or is_stand_in(value) or value.startswith("--"):
        return False
    if " " in value:
        return label.kind == "password" and not compiled(_SENTENCE).search(value)
    if label.kind == "password":
        return is_literal or is_more_than_words(value)
    return len(value) >= 8 and is_more_than_words(value) and not compiled(_MEASURE).fullmatch(value)


def stands_out(value: str, label: Label) -> bool:
    """Whether `value` is a secret although it only stands near `label`, as prose or code may."""
    if len(value) < 8 or " " in value or is_stand_in(value) or compiled(_MEASURE).fullmatch(value):
        return False
    if label.kind == "password" and compiled(_CHOSEN_PASSWORD).match(value):
        return True
    if label.kind == "key" and label.name.lower() == "key" and (len(value) < 20 or value.islower()):
        return False
    is_random = looks_generated(value) or bool(compiled(_LETTERS_AND_DIGITS).fullmatch(value))
    return (
        len(value) >= 14 and is_random and not (is_identifier(value) or compiled(_ID).match(value))
    )


def is_identifier(value: str) -> bool:
    """Whether `value` is words that are joined as in code: `ed25519Seed`, `process.env.SECRET`."""
    if compiled(r"[a-z0-9]{12,}+\Z | [A-Z0-9]{12,}+\Z | (?:[A-Za-z]*+\d++){3}").match(value):
        return False  # nothing marks its words, or it has too many numbers
    parts = compiled(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]++").findall(value[:256])
    words = [part for part in parts if compiled(_WORD).fullmatch(part)]
    is_mostly_words = len("".join(words)) >= 0.7 * len("".join(parts))
    has_long_word = any(len(word) > 3 and word.strip("abcdef") for word in words)  # unlike hex
    return is_mostly_words and has_long_word and len(parts) > 1 and len(parts) * 3.5 <= len(value)
