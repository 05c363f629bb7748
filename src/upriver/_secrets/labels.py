"""Secrets that are known by their label, in the syntax of any config file, code or command."""

import re
from functools import lru_cache, partial
from typing import Literal

from upriver._secrets.syntax import (
    BLANK,
    NEWLINE,
    QUOTE,
    QUOTED,
    TOKEN,
    UNQUOTED,
    WHITESPACE,
    WORD,
    Finder,
    Span,
    Text,
    compiled,
    is_more_than_words,
    is_stand_in,
    looks_generated,
)

_Kind = Literal["password", "secret", "token"]

_HINTS = ("key", "token", "secret", "pass", "pw", "psk", "credential", "auth", "sess", "sid")
_LONGEST_LABEL = 32

# A hint is part of a label. This is the rest of it, and what may follow in the same name.
_REST_OF_LABEL = r"""(?P<rest>(?>word|wort|wd|d|phrase|code|ion_?id|ion|id|e|s)?+)
    (?>[_.-]?(?:base|data|value|plain|hash|prod(?:uction)?|staging|dev|test|live|new|old|\d\d?))?+"""
_LABEL = r"""(?:
      (?P<password>passw(?:or)?d|passwort|mot[ _]de[ _]passe|pass(?:phrase|code)|pwd|[_.-]pw
        | (?:[^a-z]|^|require|key|store|bind|ssh)pass | psk)
    | (?P<secret>secret(?:[ _.-]?key)?)
    | (?:api|access|private|signing|auth|encryption|master|account|subscription|client|app|license
        |shared|consumer|admin|service|session|functions|deploy|hmac|jwt|role)[ _.-]?key
    | token | credentials? | (?:[^a-z]|^|master)auth
    | (?:jsessionid|phpsessid|connect\.sid|asp\.net_sessionid))\Z"""
_PUBLIC_LABEL = r"""(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor
    |sync|resume|delta|idempotency|cancellation|request|first|last|per|eos|bos|pad|unk|stop|max
    |public|publishable|primary|foreign|partition|sort|cache|object|project|issue)
    [ _-]?(?:token|key)\Z"""

# A line's start may have its number, or a diff's sign, before the indentation.
_NEXT_LINE = rf"{NEWLINE}(?>{BLANK}{{0,8}}+\d{{1,6}}+[:?|-]?|[+-])?+{BLANK}{{0,64}}+"
# What stands between a label and its value. After a `loose` one, prose and code are as likely as a
# secret, so the value itself has to look like one.
_SEPARATOR = rf"""{_REST_OF_LABEL}(?:
      {QUOTE},{WHITESPACE}{{0,64}}+{QUOTE}value{QUOTE}:\s?    # a name and a value, as in OTLP
        (?:\{{\s{{0,64}}+{QUOTE}stringvalue{QUOTE}:\s?)?(?={QUOTE})
    | (?:{QUOTE})?{_NEXT_LINE}value:{BLANK}++                 # the same in YAML
    | {QUOTE}\ value=(?={QUOTE})                              # and in XML
    | (?P<element>(?:{QUOTE}|\ [\w =]{{1,24}}{QUOTE}[\w:\#/.-]{{0,64}}{QUOTE})?>(?:<!\[cdata\[)?
        | </\w++>{WHITESPACE}{{0,64}}+<(?:string|value)>)
    | {QUOTE}\]?\ {{0,32}}+(?:=>|[:=])\ ?(?={QUOTE})          # not a number: the JSON would break
    | :\ [|>][+-]?{_NEXT_LINE}                                # a YAML block
    | (?::\ str(?:ing)?)?\*{{0,2}}{BLANK}{{0,32}}+(?::=|\?=|=>|[:=]|%3d)(?!=)
        \*{{0,2}}{BLANK}{{0,32}}+
    | \ is:?[ ]
    | (?P<loose>(?:{QUOTE},\ ?|\()(?={QUOTE}) | {BLANK}{{1,32}}+(?:\|\ {{1,32}}+)? | :{_NEXT_LINE})
    )(?P<quote>(?:{QUOTE}){{3}}|{QUOTE})?`?"""

_SENTENCE = r"(?i)\b(?:is|the|to|of|for|not|be|must|too|your|password|required)\b|[^\w\s-]"
# Where a password without quotes ends: at the next field of a query or a connection string, or at
# the punctuation of the sentence, the markup or the code around it.
_END_OF_PASSWORD = r"[&;,][\w .-]{1,32}+[=:] | &amp; | </?[a-z]++/?> | [&;,)\]}>]++\.?\Z"
# Words joined into a password, unlike the code in `password: config.db.secret`.
_JOINED_WORDS = (
    r"(?!.*(?:pass|pw|secret|self|this|env|conf|arg|opt|case))[a-z]++(?>[.-][a-z]++){2,}+"
)
_PLAIN_WORD = r"""[A-Za-z0-9?]{4,64}+(?=\Z|[\r\n"'\\`]|[,;.](?!\w))"""


def _find(text: Text, start: int, end: int, *, doubtful: bool = False) -> tuple[list[Span], int]:
    if text.lowered.endswith(('"key', "[secret"), 0, end):  # OTLP's attributes, and placeholders
        return [], end
    separator = compiled(_SEPARATOR).match(text.lowered, end)
    if not separator:
        return [], end
    label = text.raw[max(start - _LONGEST_LABEL, 0) : separator.end("rest")]
    kind = _kind_of(label)
    if not kind or (separator["quote"] and text.raw.startswith(":", separator.end())):
        return [], end
    if doubtful:
        return _plain_word(text.raw, separator) if kind == "password" else [], end
    value = _value(text.raw, separator, kind)
    stop = separator.end() + len(value)
    is_flag = bool(compiled(r"(?<![\w-])--?[\w-]++\Z").search(label))
    if separator["loose"] and not is_flag:
        accepted = _stands_out(value.rstrip("."), kind, separator)
    else:
        accepted = _is_secret(value.rstrip("."), kind, separator)
    if not accepted or text.raw.startswith("(", stop):
        return [], end if separator["loose"] and len(value) < 256 else stop
    return [(separator.end(), stop)], stop


@lru_cache(1024)
def _kind_of(label: str) -> _Kind | None:
    """What a label that ends in `label` stands before, if that is a secret."""
    lowered = compiled(r"\\+[nrt]").sub(" ", label).lower()
    if compiled(_PUBLIC_LABEL).search(lowered):
        return None
    if found := compiled(_LABEL).search(lowered):
        return "password" if found["password"] else "secret" if found["secret"] else "token"
    return "token" if label.endswith("_KEY") else None  # an environment variable


def _value(raw: str, separator: re.Match[str], kind: _Kind) -> str:
    """The text after `separator`, as far as a secret of this kind would reach."""
    start = separator.end()
    if separator["element"]:
        found = compiled(r"(?>(?!\]\]>)[^\s<\"'\\]){1,4096}+(?=\]\]>|</)").match(raw, start)
    elif kind == "token":
        found = compiled(TOKEN).match(raw, start)
    elif not (found := (separator["quote"] and compiled(QUOTED).match(raw, start)) or None):
        found = compiled(WORD).match(raw, start)
        whole = compiled(UNQUOTED).match(raw, start)
        if found and whole and whole.end() > found.end() and not _is_code(whole[0]):
            return compiled(_END_OF_PASSWORD).split(whole[0], 1)[0]
    return found[0] if found else ""


def _is_code(value: str) -> bool:
    """Whether `value` starts as a call or an index does, or holds a placeholder."""
    name = compiled(r"[A-Za-z_][\w.]*+(?=[(\[])").match(value)
    return bool(name and len(name[0]) > 2 and not looks_generated(value)) or "[secret:" in value


def _is_secret(value: str, kind: _Kind, separator: re.Match[str]) -> bool:
    if len(value) < 6 or is_stand_in(value) or value.startswith("--"):
        return False
    if " " in value:
        return kind == "password" and not compiled(_SENTENCE).search(value)
    if kind == "password":
        # People choose plain words, which only quotes or `NAME=word` tell from prose and code.
        is_literal = separator["quote"] or separator["element"]
        is_assigned = separator[0].endswith("=") and value.isalpha()
        is_phrase = ":" in separator[0] and compiled(_JOINED_WORDS).fullmatch(value)
        return bool(is_literal or is_assigned or is_phrase) or is_more_than_words(value)
    is_measure = compiled(r"[\d.e+-]++m?s?").fullmatch(value)
    return len(value) >= 8 and is_more_than_words(value) and not is_measure


def _stands_out(value: str, kind: _Kind, separator: re.Match[str]) -> bool:
    """Whether `value` is a secret although only a space or a comma ties it to the label."""
    if len(value) < 8 or " " in value or is_stand_in(value):
        return False
    if kind == "password" and not compiled(r"[=:/]|\A-|[a-z][_.-][a-z]").search(value):
        return bool(compiled(r"(?=.*[A-Za-z]).*\d").match(value))
    is_id = compiled(r"[0-9a-f]{8}-[0-9a-f]{4}-|\w++[=:]\w|[\w.-]*/[a-z_.-]++/").match(value)
    return len(value) >= 14 and looks_generated(value) and not is_id


def _plain_word(raw: str, separator: re.Match[str]) -> list[Span]:
    """The word in `password: swordfish`, which may be a password or may be prose or code."""
    word = None if separator["loose"] else compiled(_PLAIN_WORD).match(raw, separator.end())
    is_assigned = separator["element"] or compiled("[:=]").search(separator[0])
    return [word.span()] if word and is_assigned and not is_stand_in(word[0]) else []


FINDERS: list[tuple[str, Finder]] = [(hint, _find) for hint in _HINTS]
DOUBTFUL_FINDERS: list[tuple[str, Finder]] = [("pass", partial(_find, doubtful=True))]
