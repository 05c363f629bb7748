"""Secrets that are known by where they stand: in a header, a URL, a command or a file's format."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from upriver._secrets.syntax import (
    BLANK,
    ESCAPE,
    PLACEHOLDER,
    QUOTE,
    QUOTED,
    TOKEN,
    UNQUOTED,
    WHITESPACE,
    WORD_START,
    Finder,
    Span,
    Text,
    compiled,
    is_more_than_words,
    is_stand_in,
    looks_generated,
)

_SLASH = r"\\{0,32}+/"
_URL_VALUE = r"(?>[\w.~+/=%-]|\\{1,32}+/){16,}+"
_HEADER_VALUE = rf"(?:{QUOTE}\]?)?\ ?[:=,]\ {{0,3}}(?:\[?{QUOTE})?"
_IN_COMMAND = r"(?>[^\n\\|;&]|\\{1,32}+[^nr]){0,200}?"  # the options before the one that we want
# A command's argument, with quotes or without.
_ARGUMENT = rf"(?:{QUOTE}({QUOTED})|(?![-,:])({UNQUOTED}))"
_COOKIE_VALUE = r"(?>[\w.~+/=%:|!*@$-]|\\{1,32}+/)++"
_COOKIE = rf"([\w.%-]{{1,64}}+)=({_COOKIE_VALUE})?(?:;\ ?|\Z|(?=\W))"


def _is_literal(value: str) -> bool:
    return len(value) >= 3 and not is_stand_in(value)


def _is_token(value: str) -> bool:
    return len(value) >= 8 and is_more_than_words(value) and not is_stand_in(value)


class _Context(NamedTuple):
    """`pattern` is tried at each of `hints`. The secret is its last group, if `accepts` that."""

    hints: tuple[str, ...]  # in lower case
    pattern: str
    accepts: Callable[[str], bool] = _is_literal


def _password_option(programs: str, option: str) -> _Context:
    pattern = rf"{WORD_START}[\w-]++{_IN_COMMAND}\ {option}{_ARGUMENT}"
    return _Context(tuple(programs.split(",")), pattern)


_CONTEXTS = (
    _Context(("[secret:",), f"({PLACEHOLDER})", bool),
    # Headers
    _Context(
        ("bearer",),
        r"(?i:bearer)(?:\ |%20)((?=[\w.~+/-]{0,64}\d)(?>[\w.~+/=-]|\\{1,32}+/){16,}+)",
        bool,
    ),
    _Context(
        ("basic ",),
        r"Basic\ ((?=[A-Za-z]{0,64}[\d=])(?>[A-Za-z0-9+/]{4}){2,}+(?:[\w+/]{2,3}==?)?)(?!\w)",
        bool,
    ),
    _Context(
        ("authorization",),
        rf"(?i:authorization){_HEADER_VALUE}(?>[A-Za-z][\w-]{{1,24}}+\ )?+(?![:,]|\w++=[\w\\])"
        rf"({TOKEN})",
        looks_generated,
    ),
    # URLs
    _Context(
        ("://",),
        r"""://[^\s/:"'\\\[]{0,64}+:(?![$<{*]|\d++[/?\#,])"""
        rf"""((?>[^\s/"'\\]|{ESCAPE}){{3,128}}|(?>[^\s@"'\\]|{ESCAPE}){{3,128}}+)@[\w\[]""",
        bool,
    ),
    _Context(("://",), r"://([\w-]{16,128}+)(?::[\w-]{0,16})?@", looks_generated),
    _Context(
        ("sig=", "signature=", "hmac=", "?key=", "&key=", "?code=", "&code="),
        rf"(?:[?&]|{WORD_START})\w++=({_URL_VALUE})",
        looks_generated,
    ),
    _Context(
        ("hooks.slack.com", "discord.com", "discordapp.com", "hooks.zapier.com"),
        rf"[\w.]++{_SLASH}(?:services|workflows|triggers|api{_SLASH}webhooks|hooks{_SLASH}catch)"
        rf"(?>{_SLASH}\w++(?={_SLASH})){{1,3}}+{_SLASH}([\w-]{{6,}}+)",
    ),
    _Context(("incomingwebhook",), rf"\w++{_SLASH}([\w-]{{16,}}+)"),  # Microsoft Teams
    _Context(("api.telegram.org",), rf"[\w.]++{_SLASH}bot\d++:([\w-]{{20,}}+)"),
    _Context((":aa",), r"(?<=\d{8}):(AA[\w-]{30,}+)"),  # a Telegram bot's token
    _Context(("private+key+",), rf"PRIVATE\+KEY\+[^\s+]{{1,200}}+\+\w{{8}}\+({TOKEN})"),  # our own
    _Context(("jdbc:oracle:", "sqlplus "), r"[\w: -]{1,99}+/([^\s@\"'\\]{3,128}+)@"),
    # Commands
    _password_option("mysql,mariadb", "-p"),
    _password_option("sshpass,docker login,podman login,az login,oc login", r"-p\ ?"),
    _password_option("mongo ,mongosh,mongodump,mongorestore,registry login", r"-p\ ?"),
    _password_option("sqlcmd,zip ,mosquitto_,ipmitool", r"-P\ ?"),
    _password_option("redis-cli,valkey-cli", r"-a\ "),
    _password_option("ldapsearch,ldapadd,ldapmodify", r"-w\ ?"),
    _Context(
        (" -u", "--user", "--proxy-user", "--auth"),
        rf"\ ?-[\w-]*?(?:-?[uU]|user|auth)[ =]?(?:{QUOTE})?"
        rf"(?!\+)[\w.@+-]{{0,64}}+[:%](?!\d++(?!\w)|//)"
        rf"({UNQUOTED})",
        is_more_than_words,
    ),
    _Context(
        ("echo ",),
        rf"echo\ (?:-n\ )?(?:{QUOTE})?(?:[\w.-]{{1,32}}:)?({UNQUOTED})(?:{QUOTE})?\ ?\|\ ?"
        rf"(?:sudo\ -S|(?:sudo\ )?chpasswd|{_IN_COMMAND}--(?:password-stdin|with-token))",
    ),
    _Context(("htpasswd",), rf"htpasswd\ -\w*b\w*(?:\ [\w./-]++){{1,2}}\ {_ARGUMENT}"),
    # Code and queries
    _Context(("identified ",), rf"(?i:identified(?:\ with\ \w++)?\ by)\ {QUOTE}({QUOTED})"),
    _Context(("-securestring",), rf"(?i:-securestring(?:\ -string)?)\ {QUOTE}({QUOTED})"),
    _Context(
        ("auth=(", "auth(", ".login(", "credential("),
        rf"[\w.=]++\({QUOTE}{QUOTED}{QUOTE},\ ?{QUOTE}({QUOTED})",
    ),
    # Files
    _Context(  # .netrc
        ("login ", "login\t"),
        rf"login{BLANK}++[\w.@+-]++{WHITESPACE}++(?:\d++\W{{1,8}})?password{BLANK}++({UNQUOTED})"
        r"""(?=\Z|[\r\n"'\\]|\ (?:machine|account)\b)""",
    ),
    _Context(  # .pgpass
        (":5432:", ":5433:", ":6432:", ":*:"),
        rf":[\d*]++:[\w*-]{{1,64}}+:[\w*.@-]{{1,64}}+:(?![*:])({UNQUOTED})",
        _is_token,
    ),
    _Context(  # a cookie jar, as curl and browsers write it
        ("true\t", "false\t", "true\\", "false\\"),
        rf"(?:TRUE|FALSE){BLANK}\d++{BLANK}[\w.-]++{BLANK}({_COOKIE_VALUE})",
        looks_generated,
    ),
)


def _find(context: _Context, text: Text, start: int, end: int) -> tuple[list[Span], int]:
    found = compiled(context.pattern).match(text.raw, start)
    if not found or not found.lastindex:
        return [], end
    is_secret = context.accepts(found[found.lastindex])
    return [found.span(found.lastindex)] if is_secret else [], found.end()


def _cookies(text: Text, start: int, end: int) -> tuple[list[Span], int]:
    """The values in a Cookie or Set-Cookie header that may stand for a session."""
    header = compiled(rf"s?(?:{_HEADER_VALUE}|\ (?:{QUOTE})?)").match(text.raw, end)
    spans: list[Span] = []
    if header:
        end = header.end()
        while cookie := compiled(_COOKIE).match(text.raw, end):
            end, value = cookie.end(), cookie[2] or ""
            is_session = compiled("(?i)sess|sid|auth|token|jwt").search(cookie[1])
            if looks_generated(value) or (is_session and _is_token(value)):
                spans.append(cookie.span(2))
    return spans, end


def _before_address(text: Text, start: int, end: int) -> tuple[list[Span], int]:
    """The password in `user:password@tcp(host)`, as Go's MySQL driver takes it."""
    found = compiled(r"\w:([^\s:\"'`\\]++)\Z").search(text.raw, max(start - 128, 0), start)
    return [found.span(1)] if found and _is_literal(found[1]) else [], end


FINDERS: list[tuple[str, Finder]] = [
    *((hint, partial(_find, context)) for context in _CONTEXTS for hint in context.hints),
    ("cookie", _cookies),
    ("@tcp(", _before_address),
]
