"""Matches a glob with a path or with SQL, however that is spelled."""

import re
from collections.abc import Iterator, Sequence
from posixpath import normpath

from upriver._analysis.effects.shell.model import resolve
from upriver._lexicon import WordLists
from upriver._policy import matches

_WORDS = WordLists("house_rules")
_HOME = r"^(?:\$HOME|\$\{HOME\}|/root|(?:\w:)?/(?:home|Users)/[^/]+)(?=/|$)"
# Dialects disagree on where a string or a comment ends, so SQL is read in both ways.
_STRINGS = (r"'[^']*+'|\$(?P<tag>\w*+)\$.*?(?:\$(?P=tag)\$|\Z)", r"'(?>[^'\\]|\\.)*+'?")
_COMMENTS = (r"--[^\n]*+|/\*.*?(?:\*/|\Z)", r"(?:-- |#)[^\n]*+|/\*!\d*|/\*.*?(?:\*/|\Z)|\*/")
_QUALIFIERS = r"(?i)[\"`\[\]]|\bif (?:not )?exists |\bonly |\b\w++[\"`\]]?\."
_LONGEST_INNER = 60  # tokens of a statement inside another that are matched


def normal_path(path: str) -> str:
    return re.sub(r"^/+", "/", normpath(path.removeprefix("file://").replace("\\", "/")))


def matches_path(path: str, globs: Sequence[str], directory: str = "") -> bool:
    """Whether `path`, as seen from `directory`, matches one of `globs`.

    A trace seldom says where a relative path starts. So where only one of the two is relative,
    it is compared with each end of the other.
    """
    whole = normal_path(resolve(path, directory))
    for given in globs:
        text, glob = path if ".." in given else whole, normal_path(given)
        if text.startswith(("~", "$")) or glob.startswith(("~", "$")):
            text, glob = re.sub(_HOME, "~", text), re.sub(_HOME, "~", glob)
        texts, patterns = [text, f"{text}/", normal_path(path)], [glob]
        if not _is_absolute(text):
            texts.append(f"/{text}")
            rooted = _is_absolute(glob) or glob.startswith("*")
            patterns += (end for end in _ends(glob) if rooted and not end.startswith("*"))
        elif not _is_absolute(glob):
            patterns.append(f"*/{glob}")
        if any(matches(each, patterns) for each in texts):
            return True
    return False


def _is_absolute(path: str) -> bool:
    return bool(re.match(r"[/~$]|\w:/", path))


def _ends(path: str) -> Iterator[str]:
    return (path[slash.end() :] for slash in re.finditer("/", path))


def matching_statement(sql: str, globs: Sequence[str]) -> str:
    """The statement of `sql` that matches one of `globs`, or ""."""
    for strings, comments in zip(_STRINGS, _COMMENTS, strict=True):
        pattern = rf"(?s)(?P<gap>[\s\ufeff]++|{comments})|{strings}|\"[^\"]*+\"|`[^`]*+`|\w++|."
        for statement in _statements(sql, pattern):
            plain = re.sub(_QUALIFIERS, "", statement)
            if any(matches(text + end, globs) for text in (statement, plain) for end in ("", ";")):
                return statement
    return ""


def _statements(sql: str, pattern: str) -> Iterator[str]:
    """Each statement, also inside another, with one space for its comments and white space."""
    tokens: list[str] = []
    starts: list[int] = []  # of the statements inside this one
    last = ""  # the token before, where `exec(` counts as one
    for found in re.finditer(pattern, f"{sql}\n"):
        token = " " if found["gap"] else found[0]
        if token == ";" or found.end() > len(sql):
            yield "".join(tokens if token in "; " else [*tokens, token]).strip()
            yield from ("".join(tokens[n : n + _LONGEST_INNER]).strip() for n in starts)
            tokens, starts = [], []
        elif token != " " or tokens[-1:] != [" "]:
            tokens.append(token)
            if last in _WORDS.before_sql and token.lower() in _WORDS.sql_verbs:
                starts.append(len(tokens) - 1)
            if token[0] in "'$" and last.removesuffix("(") in _WORDS.runs_sql:
                yield from _statements(re.sub(r"^(?:'|\$\w*\$)|(?:'|\$\w*\$)$", "", token), pattern)
        if token != " ":
            last = f"{last}(" if token == "(" and last in _WORDS.runs_sql else token.lower()
