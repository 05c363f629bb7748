"""Secrets that follow their label, in the syntax of any config file, code, command or sentence."""

import re

from upriver._secrets.labels import (
    Label,
    Labelled,
    fits,
    is_identifier,
    label_of,
    stands_out,
)
from upriver._secrets.syntax import (
    BLANK,
    NEXT_LINE,
    QUOTE,
    QUOTED,
    TOKEN,
    UNQUOTED,
    WHITESPACE,
    WORD,
    Span,
    Text,
    compiled,
    is_stand_in,
    looks_generated,
)

_OPENING = rf"(?P<quote>(?:{QUOTE}){{3}}|{QUOTE})?`?"
# What stands between a label and a value that is plainly given for it.
_ASSIGNMENT = rf"""(?:
      {QUOTE},{WHITESPACE}{{0,64}}+{QUOTE}value{QUOTE}:\s?    # a name and a value, as in OTLP
        (?:\{{\s{{0,64}}+{QUOTE}stringvalue{QUOTE}:\s?)?(?={QUOTE})
    | (?:{QUOTE})?{NEXT_LINE}value:{BLANK}++                  # the same in YAML
    | {QUOTE}\ value=(?={QUOTE})                              # and in XML
    | (?P<element>(?:{QUOTE}|\ [\w =]{{1,24}}{QUOTE}[\w:\#/.-]{{0,64}}{QUOTE})?>(?:<!\[cdata\[)?
        | </\w++>{WHITESPACE}{{0,64}}+<(?:string|value)>)
    | {QUOTE}\]?\ {{0,32}}+(?:=>|[:=])\ ?[bu]?(?={QUOTE})     # not a number: the JSON would break
    | :\ [|>][+-]?{NEXT_LINE}                                 # a YAML block
    | (?::\ [\w&\[\] |]{{1,24}}(?=\ =\ (?:{QUOTE}|`)))?       # a type
        [\]*`]{{0,2}}{BLANK}{{0,32}}+(?::=|\?=|=>|:-(?=[^\s}}]++\}})|[:=]|%3d)(?!=)
        \*{{0,2}}{BLANK}{{0,32}}+
    | \ is:?[ ]
    ){_OPENING}"""
_FLAG = rf"{BLANK}{{1,32}}+{_OPENING}"
_ITEM = rf"""(?:{QUOTE})?(?>{NEXT_LINE}|[ ,\[{{(]){{0,12}}+(?:-\ )?
    (?:(?:{QUOTE})?(?P<name>[\w.-]{{1,40}}+)(?:{QUOTE}:\ ?|:\ |\ =\ ))?{_OPENING}"""
# What else may lead from a label to its value. Prose and code are as likely there, so the value
# itself has to look like a secret.
_LEADS = (
    # Punctuation and markup: `| password | X |`, `<td>Password</td><td>X`, `password ==> X`
    rf"""(?:{QUOTE})?(?>\ -++\ |{BLANK}|[|?:=>*`({{]|<-|\.{{2,}}+|,(?=\S)|\\++u[0-9a-f]{{4}}
        |&quot;|%2[2c]|%3a|</?[a-z]{{1,8}}+>|&\w{{1,24}}+\ |!!\w++|(?<=\ )(?:\d(?=[ :])|\[)
        |(?<=')s\ ){{1,64}}+{_OPENING}""",
    # The next line, or the body of a form's part
    rf"""(?:{QUOTE}[:>]?|\ ?[:=>]|\ is:|\ \\{{1,16}}?)\ ?(?:\(|(?:{QUOTE}){{3}})?
        (?:{NEXT_LINE}){{1,2}}{_OPENING}""",
    # The next string in an expression: `SECRET || 'X'`, `getenv("SECRET", "X")`, `b"X"`
    rf"""(?:{QUOTE},?)?[^\n,;"'\\{{}}]{{0,40}}+(?={QUOTE}){_OPENING}""",
    # A sentence: `the password for the db is X`, `token (staging): X`
    rf"""(?:\ (?:for|of|on|to|in|at|is|was|has|will|should|set|reset|changed|i|you|we)\b|\ ?\()
        (?>[^\n.,;\\]|\.\w|\\++["']){{0,60}}?(?:\b(?:is|was|to|be|now):?|:|\ =)\ \**+{_OPENING}""",
    rf"\ (?:to|was|of):?\ {_OPENING}",
    # A user's name: `credentials: ann / X`
    rf":\ [\w.@-]{{1,40}}+\ /\ {_OPENING}",
    # A later field of the same record: `"Name": "db-password", "Type": "…", "Value": "X"`
    rf"""(?s:(?!name|key|\}}|/>|<input).){{1,160}}?
        (?:value|default|-body|-string|"(?:text|s)(?=\\*"))
        (?:{QUOTE})?(?:\ *+[:=>]\ *+|\ ){_OPENING}""",
)
# What leads from a value to its label: `X as the password`, `"value": "X", "name": "password"`.
_LINK = rf"""\ (?:as|is)\ (?:the|my|your|our)\ (?:\w++\ ){{0,2}}\Z
    | {QUOTE},{WHITESPACE}*+{QUOTE}(?i:name|key){QUOTE}:\ ?{QUOTE}\Z"""
_LAST_WORD = rf"""(?:^|[\s`'"]|\\n)({UNQUOTED})[`'"\\]*+\Z"""
_LAST_VALUE = rf"(?i:value){QUOTE}:\ ?{QUOTE}({UNQUOTED})\Z"

# Where a password without quotes ends: at the next field of a query or a connection string, or at
# the punctuation of the sentence, the markup or the code around it.
_END_OF_PASSWORD = r"""[&;,][\w .-]{1,32}+(?:\[\w++\])?[=:] | &(?:amp|quot); | %22 | </?[a-z]++/?>
    | [&;,)\]}>]++\.?\Z"""
# Words joined into a password, unlike the code in `password: config.db.secret`.
_JOINED_WORDS = (
    r"(?!.*(?:pass|pw|secret|self|this|env|conf|arg|opt|case))[a-z]++(?>[.-][a-z]++){2,}+"
)
_JSON_SCALAR = r"(?:[\d.e+-]++|true|false|null)[,\]}]"  # replacing it would break the JSON
_PLAIN_WORD = r"""[A-Za-z0-9?]{4,64}+(?=\Z|[\r\n"'\\`]|[,;.](?!\w))"""
# Matches after `key` in an attribute of OTLP, in a placeholder, and where `pass` is a verb.
_NO_LABEL = r"""(?<="key)\\*+":\ ?\\*+"(?![\w+/=-]{20}) | (?<=\[secret):
    | (?<=\bPASS): | (?<=\b[Pp]ass)\ (?![ =:])"""


def after_label(text: Text, at: Labelled, *, doubtful: bool = False) -> tuple[list[Span], int]:
    label, _, hint_end, end = at
    if compiled(_NO_LABEL).match(text.raw, hint_end):
        return [], hint_end
    lead = compiled(_FLAG).match(text.lowered, end) if label.name.startswith("-") else None
    lead = compiled(_ASSIGNMENT).match(text.lowered, end) or lead
    if doubtful:
        return _plain_word(text.raw, lead, label) if lead else [], end
    if lead and (label.is_exact or not label.is_plural):
        value = _value(text.raw, lead, label)
        stop = lead.end() + len(value)
        if _is_variable(value, lead, text.raw):
            return [], stop
        if _is_given(value.rstrip("."), lead, label):
            return [(lead.end(), stop)], stop
    spans = _items(text, end, label) if label.is_plural else []
    spans = spans or _near(text, end, label) or _before(text.raw, end - len(label.name), label)
    return spans, max([end, *(stop for _, stop in spans)])


def _value(raw: str, lead: re.Match[str], label: Label) -> str:
    """The text after `lead`, as far as a secret with this label would reach. Empty for a call."""
    start = lead.end()
    if lead.groupdict().get("element"):
        found = compiled(r"(?>(?!\]\]>)[^\s<\"'\\]){1,4096}+(?=\]\]>|</)").match(raw, start)
    elif lead["quote"] and raw.startswith(":", start):
        return ""
    elif lead["quote"] and (quoted := compiled(QUOTED).match(raw, start)):
        return quoted[0]
    elif label.kind in ("token", "key"):
        found = compiled(TOKEN).match(raw, start)
    else:
        found, whole = compiled(WORD).match(raw, start), compiled(UNQUOTED).match(raw, start)
        reach = found.end() if found else start if raw.startswith("=&", start - 1) else len(raw)
        if whole and whole.end() > reach and not _is_call(whole[0]):
            return compiled(_END_OF_PASSWORD).split(whole[0], 1)[0]
    return found[0] if found and not raw.startswith("(", found.end()) else ""


def _is_call(value: str) -> bool:
    """Whether `value` starts as a call or an index does, or holds a placeholder."""
    name = compiled(r"[A-Za-z_][\w.]*+(?=[(\[])").match(value)
    return bool(name and len(name[0]) > 2 and not looks_generated(value)) or "[secret:" in value


def _is_variable(value: str, lead: re.Match[str], raw: str) -> bool:
    """Whether `value` is a name or a type in code, as in `privateKey: Uint8Array,`."""
    goes_on = compiled(r"[,;)\[<]|\ [|=?{}]").match(raw, lead.end() + len(value))
    return bool(goes_on) and lead[0].endswith(" ") and is_identifier(value)


def _is_given(value: str, lead: re.Match[str], label: Label) -> bool:
    """Whether `value`, which is assigned to `label`, is a secret."""
    if lead["quote"] or lead.groupdict().get("element"):
        return fits(value, label, is_literal=True)
    is_assigned = lead[0].endswith("=") and value.isalpha()
    is_phrase = ":" in lead[0] and bool(compiled(_JOINED_WORDS).fullmatch(value))
    return fits(value, label, is_literal=is_assigned or is_phrase)


def _standing_out(raw: str, lead: re.Match[str], label: Label) -> list[Span]:
    is_json = not lead["quote"] and compiled(_JSON_SCALAR).match(raw, lead.end())
    value = "" if is_json else _value(raw, lead, label)
    return [(lead.end(), lead.end() + len(value))] if stands_out(value.rstrip("."), label) else []


def _near(text: Text, end: int, label: Label) -> list[Span]:
    for pattern in _LEADS:
        lead = compiled(pattern).match(text.lowered, end)
        if lead and (found := _standing_out(text.raw, lead, label)):
            return found
    return []


def _items(text: Text, end: int, label: Label) -> list[Span]:
    """The secrets in the list or the mapping after a label, up to the first item that is none."""
    spans: list[Span] = []
    item = compiled(rf"(?:(?:{QUOTE}|\])?\ ?[:=]|\]){_ITEM}").match(text.lowered, end)
    while item and label_of(f"token_{item['name'] or ''}"):  # not `client_id`, say
        found = _standing_out(text.raw, item, label)
        spans += found
        item = compiled(_ITEM).match(text.lowered, found[0][1]) if found else None
    return spans


def _before(raw: str, start: int, label: Label) -> list[Span]:
    """The secret that stands before its label, which begins at `start`."""
    link = compiled(_LINK).search(raw, max(start - 40, 0), start)
    if not link:
        return []
    pattern = _LAST_WORD if link[0].startswith(" ") else _LAST_VALUE
    found = compiled(pattern).search(raw, max(start - 200, 0), link.start())
    return [found.span(1)] if found and stands_out(found[1], label) else []


def _plain_word(raw: str, lead: re.Match[str], label: Label) -> list[Span]:
    """The word in `password: swordfish`, which may be a password or may be prose or code."""
    word = compiled(_PLAIN_WORD).match(raw, lead.end())
    if not word or is_stand_in(word[0]) or _is_variable(word[0], lead, raw):
        return []
    is_assigned = lead.groupdict().get("element") or compiled("[:=]").search(lead[0])
    is_password = label.kind == "password" if label.is_exact else "_PASSWORD_" in label.name
    return [word.span()] if is_assigned and is_password else []
