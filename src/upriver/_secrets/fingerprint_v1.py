r"""Leaves the secrets out of a command that goes into a fingerprint.

Baselines store fingerprints, so which text is left out is part of their format. This module is
therefore frozen: it knows fewer secrets than `find.py`, and must never learn another. Nothing that
it returns is shown.
"""

import re
from collections.abc import Iterator
from functools import cache

from upriver._secrets.find import merged, replace_spans
from upriver._secrets.spelling import long_runs
from upriver._secrets.syntax import Span

_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
_SHAPED = rf"""{_START}(?:
      (?:sk-|[sr]k_(?:live|test)_|xox[abeprs]-|glpat-|github_pat_|pypi-AgE)[\w-]{{10,}}+
    | (?:gh[posur]|npm|hf|gsk|whsec)_[A-Za-z0-9]{{20,}}+
    | (?:AKIA|ASIA)[0-9A-Z]{{16}}(?![A-Za-z0-9])
    | AIza[\w-]{{30,}}+
    | SG\.[\w-]{{22}}\.[\w-]{{43}}
    | (?<![_-])eyJ[\w-]{{8,512}}+\.[\w-]{{8,}}+\.[\w-]{{8,}}+)"""

_QUOTE = r"""\\{0,31}+["']"""
_ESCAPE = r"\\{1,32}+(?:/|u(?!00[0-7])[0-9a-fA-F]{4})"  # of a slash, or of a letter beyond ASCII
_TOKEN = r"(?>[\w.~+/=%:-]|\\{1,32}+/)++"
_WORD = rf"""(?>[^\s"'`\\,;&<>(){{}}\[\]]|{_ESCAPE})++"""
# After the quote that ends a string come only these, so one that follows opens no value.
_QUOTED = rf"""(?![\s,:)\]}}])(?>[^"'\\\n]|{_ESCAPE}){{1,128}}+(?={_QUOTE})"""
_ASSIGNMENT = rf"""(?P<ending>(?>word|wd|phrase|s)?+)(?:
      {_QUOTE},\s{{0,64}}+{_QUOTE}value{_QUOTE}:\s?        # a pair of name and value, as in OTLP
        (?:\{{\s{{0,64}}+{_QUOTE}stringvalue{_QUOTE}:\s?)?(?={_QUOTE})
    | {_QUOTE}\ ?(?:=>|[:=])\ ?(?={_QUOTE})                # not a number: the JSON would break
    | \*{{0,2}}\ {{0,3}}(?::=|=>|[:=]|%3d)\*{{0,2}}\ {{0,3}}
    | \ is:?\ )(?P<quote>{_QUOTE})?`?"""
_LABEL = r"""(?:
      (?P<password>passw(?:or)?d|passphrase|[_.-]pass|pwd)
    | (?P<secret>secret(?:[ _-]?key)?)
    | (?:api|access|private|signing|auth|encryption|master|account|subscription|client)[ _-]?key
    | token | credentials?)\Z"""
_PUBLIC_LABEL = r"""(?:page|paging|pagination|next|prev|previous|continuation|continue|cursor
    |sync|resume|delta|idempotency|cancellation|request|first|last|per|eos|bos|pad|unk|stop|max
    |public|publishable|primary|foreign|partition|sort|cache|object|project|issue)
    [ _-]?(?:token|key)\Z"""
# Stand-ins, references to a secret that is kept elsewhere, paths, addresses and words about one.
_NO_SECRET = r"""(?i)[$<{\[%*]\W*+[a-z_.\s]*+\W*+\Z | (.)\1*+\Z | .*(?:\*{3}|x{6}|\.{3}|://)
    | (?:your|my|the|enter|insert)[ _-] [a-z _-]*\Z | [~.]{0,2}/[a-z_.-]+/
    | [\w.+-]{1,64}@[a-z0-9-]+\.[a-z.]{2,}\Z | 0x[0-9a-f]{40}\Z | \d{4}-\d\d-\d\d
    | (?:password|secret|string|required|optional|redacted|hidden|masked|invalid|incorrect
        |missing|expired|changed|correct|undefined|unknown)\Z"""
_SENTENCE = r"(?i)\b(?:is|the|to|of|for|not|be|must|too|your|password|required)\b|[^\w\s-]"

_BREAK = r"(?>\s|\\{1,32}+[nr])"
_BASE64 = r"(?>[A-Za-z0-9+/=]|\\{1,32}+(?:/|u002[bB]))"
# Each pattern is tried where the text, in lower case, holds its hint. Group 1 is the secret.
_INTRODUCED = {
    "[secret:": r"(\[secret:[0-9a-f]{16}\])",
    "bearer": r"(?i:bearer)(?: |%20)((?=[\w.~+/-]{0,64}\d)(?>[\w.~+/=-]|\\{1,32}+/){16,}+)",
    "basic ": r"Basic ((?=[A-Za-z]{0,64}[\d=])(?>[A-Za-z0-9+/]{4}){2,}+(?:[\w+/]{2,3}==?)?)(?!\w)",
    "://": r"""://[^\s/:@"'\\]{0,64}+:(?![$<{*])([^\s/@"'\\,&]{3,128}+)@""",
    "-----begin ": (
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
        rf"(?>{_BREAK}++(?:Proc-Type|DEK-Info): [\w,-]++)*+(?>{_BREAK}*+{_BASE64}{{16,}}+)++"
        rf"(?:(?:{_BREAK}*+{_BASE64}++){{0,2}}{_BREAK}*+-----END [A-Z ]{{0,40}}-----)?)"
    ),
}
_HINTS = (*_INTRODUCED, "key", "token", "secret", "pass", "pwd", "credential")


def without_secrets(text: str) -> str:
    """`text` with a `*` for each secret, so that a fingerprint survives a change of key."""
    raw = text.encode("ascii", "replace").decode()
    lowered = raw.lower()
    spans = [
        found.span()
        for run in long_runs(text, 14)
        for found in _compiled(_SHAPED).finditer(raw, *run)
        if _looks_random(found[0])
    ]
    for hint in filter(lowered.__contains__, _HINTS):
        if hint in _INTRODUCED:
            spans += _introduced(raw, lowered, hint, _INTRODUCED[hint])
        else:
            spans += _labelled(raw, lowered, hint)
    trimmed = ((start, start + len(raw[start:end].rstrip("."))) for start, end in spans)
    return replace_spans(text, merged(trimmed), lambda _: "*")


@cache
def _compiled(pattern: str, flags: int = re.VERBOSE) -> re.Pattern[str]:
    return re.compile(pattern, flags | re.ASCII)


def _introduced(raw: str, lowered: str, hint: str, pattern: str) -> Iterator[Span]:
    at = 0
    while (at := lowered.find(hint, at)) >= 0:
        found = _compiled(pattern, 0).match(raw, at)
        at = found.end() if found else at + 1
        if found:
            yield found.span(1)


def _labelled(raw: str, lowered: str, hint: str) -> Iterator[Span]:
    at = 0
    while (at := lowered.find(hint, at)) >= 0:
        at += len(hint)
        if lowered.endswith('"key', 0, at):  # OTLP has one for each attribute
            continue
        assignment = _compiled(_ASSIGNMENT).match(lowered, at)
        if not assignment:
            continue
        end = assignment.end("ending")
        kind = _kind_of(raw[max(end - 24, 0) : end])
        value = kind and _value(raw, assignment, kind)
        if value:
            at = value.end()
            if _is_secret(value[0].rstrip("."), kind, assignment) and raw[at : at + 1] != "(":
                yield value.span()


def _kind_of(label: str) -> str:
    """What a label that ends so introduces: a password, a secret, a token or nothing."""
    lowered = label.lower()
    if _compiled(_PUBLIC_LABEL).search(lowered):
        return ""
    if found := _compiled(_LABEL).search(lowered):
        return found.lastgroup or "token"
    return "token" if label.endswith("_KEY") else ""  # an environment variable


def _value(raw: str, assignment: re.Match[str], kind: str) -> re.Match[str] | None:
    start = assignment.end()
    if assignment["quote"] and raw[start : start + 1] == ":":
        return None
    if kind == "token":
        return _compiled(_TOKEN, 0).match(raw, start)
    quoted = assignment["quote"] and _compiled(_QUOTED, 0).match(raw, start)
    return quoted or _compiled(_WORD, 0).match(raw, start)


def _is_secret(value: str, kind: str, assignment: re.Match[str]) -> bool:
    if len(value) < 6 or _compiled(_NO_SECRET).match(value):
        return False
    if " " in value:
        return kind == "password" and not _compiled(_SENTENCE).search(value)
    if kind == "password":
        # People choose plain words, which only quotes or `NAME=word` tell from prose and code.
        literal = assignment["quote"] or (assignment[0].endswith("=") and value.isalpha())
        return bool(literal) or _looks_random(value)
    return len(value) >= 8 and _looks_random(value) and not re.fullmatch(r"[\d.e+-]+m?s?", value)


def _looks_random(value: str) -> bool:
    """Whether `value` is more than words: it has a digit, a symbol or capitals all over."""
    if re.search(r"[\d!@#$%^*+]", value):
        return True
    return len(re.findall(r"[a-z][A-Z]|[A-Z]{2}[a-z]", value)) * 5 > len(value) or (
        re.search(r"[a-z][_-][A-Z]{12}|^A[KS]IA", value) is not None
    )
