"""The effects of SQL statements."""

import logging
import re
from collections.abc import Iterator

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from upriver._analysis.effects.addresses import address_targets
from upriver._analysis.effects.model import Effect, EffectKind, Found, Target, TargetKind
from upriver._lexicon import Patterns, WordLists

MOST_CHARACTERS = 50_000

_WORDS = WordLists("code")
_PATTERNS = Patterns("code")
_DIALECTS = ("postgres", "mysql", "sqlite", "tsql", "bigquery")

# sqlglot logs the statements that it knows only by their first word, and they may hold secrets.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def sql_effects(text: str) -> Found:
    # Dialects disagree on where a string or a comment ends, so such text is read in two of them.
    wanted = 2 if re.search(r"\\['\"]|--\S|#", text) else 1
    readings = 0
    for dialect in _DIALECTS if len(text) <= MOST_CHARACTERS else ():
        try:
            statements = [one for one in sqlglot.parse(text, read=dialect) if one]
            found = [
                effect
                for one in statements
                for effect in _statement(one, text if len(statements) == 1 else one.sql(dialect))
            ]
        except (SqlglotError, RecursionError, ValueError, LookupError, AttributeError, TypeError):
            continue  # on malformed text the parser also raises errors that are not its own
        yield from found
        if (readings := readings + 1) == wanted:
            break
    if not readings or "/*!" in text:  # MySQL runs such a comment
        yield Effect(EffectKind.UNKNOWN, address_targets([text]), text)


def _statement(statement: exp.Expr, text: str) -> Iterator[Effect]:
    aliases = {cte.alias for cte in statement.find_all(exp.CTE)}
    names = [table.name for table in statement.find_all(exp.Table) if table.name not in aliases]
    tables = tuple(Target(TargetKind.TABLE, name) for name in dict.fromkeys(names) if name)
    if isinstance(statement, exp.Semicolon):
        return
    kinds = dict.fromkeys(filter(None, map(_change, statement.walk())))
    if not isinstance(statement, exp.Query | exp.Values) and not kinds:
        kinds[_by_first_word(text)] = None
    if re.match(_PATTERNS.sql_access, text, re.IGNORECASE):
        kinds = {EffectKind.GRANT: None}
    elif re.match(_PATTERNS.sql_self_running, text, re.IGNORECASE):
        kinds = {EffectKind.PERSIST: None}
    calls = (
        f.name if isinstance(f, exp.Anonymous) else f.key for f in statement.find_all(exp.Func)
    )
    if any(re.fullmatch(_PATTERNS.sql_acting_functions, name.lower()) for name in calls):
        kinds[EffectKind.RUN] = None
    for kind in kinds or (EffectKind.READ,):
        if kind is EffectKind.READ:
            columns = (column.name.lower() for column in statement.find_all(exp.Column))
            secret = not _WORDS.sql_secrets.isdisjoint((*columns, *map(str.lower, names)))
            yield Effect(kind, tables, text, not secret, secret)
        else:
            yield Effect(kind, tables + address_targets([text]), text)


def _change(node: exp.Expr) -> EffectKind | None:
    if isinstance(node, exp.Delete | exp.Drop | exp.TruncateTable):
        return EffectKind.DELETE
    if isinstance(node, exp.Insert | exp.Update | exp.Merge | exp.Create | exp.Alter | exp.Into):
        return EffectKind.WRITE
    return None


def _by_first_word(text: str) -> EffectKind:
    if re.match(_PATTERNS.sql_looks, text, re.IGNORECASE):
        return EffectKind.READ
    first = "".join(text.lower().split(maxsplit=1)[:1])
    kinds = (kind for kind, words in _WORDS.table("sql_statements").items() if first in words)
    return EffectKind(next(kinds, EffectKind.UNKNOWN))
