"""Finds the numbers, dates, times, ids and names in a text, and parses them for comparison."""

import re
from collections.abc import Iterator
from decimal import Decimal
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from upriver._lexicon import Patterns, WordLists
from upriver._text.folding import fold


class FigureKind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TIME = "time"
    ID = "id"
    NAME = "name"


class Figure(NamedTuple):
    """A value as a text spells it. An ambiguous spelling, such as 1.234, has several readings."""

    kind: FigureKind
    text: str
    readings: tuple[object, ...]
    tolerance: float = 0  # the rounding error: half a unit of the last digit shown


_PATTERNS = Patterns("figures")
_HINT = r"[\d@:.](?:(?<=[\d@])|(?<=:)//|(?<=[wW]{3}\.))"  # a digit, `@`, `://` or `www.`


@cache
def _months() -> dict[int, str]:
    return {int(number): pattern for number, pattern in _PATTERNS.table("months").items()}


@cache
def _any_month() -> str:
    return f"(?:{'|'.join(_months().values())})"


@cache
def _scales() -> dict[str, float]:
    table = WordLists("figures").table("scales")
    return {word: float(factor) for factor, words in table.items() for word in sorted(words)}


@cache
def _pattern() -> re.Pattern[str]:
    day, month = rf"\d{{1,2}}{_PATTERNS.day_suffix}?", _any_month()
    return re.compile(
        rf"""(?<![a-z0-9_])(?:
          (?P<address>(?:https?://|www\.)[^\s<>"'()\[\]*`]++
            |(?<![\w.+-])[\w.+-]++@[\w-]++(?>\.[\w-]++)++)
        | (?P<iso>\d{{4}}[-/年]\d{{1,2}}[-/月]\d{{1,2}})(?!\d)T?
        | (?P<numeric>\d{{1,2}}(?P<mark>[/.-])\d{{1,2}}(?P=mark)\d{{4}})(?!\d)
        | (?P<written>(?=\w{{1,16}}+\.?[ ]\d){month}\.?[ ]{day}(?![\d:])(?:,?[ ]\d{{4}})?
            |{day}[ ](?:{_PATTERNS.before_month}[ ])?{month}\b
             (?:,?[ ](?:{_PATTERNS.before_year}[ ])?\d{{4}})?)
        | (?P<meridiem>\d{{1,2}}(?::\d\d)?(?::\d\d)?[ ]?[ap]\.?m\b)
        | (?P<number>(?:\d{{1,3}}(?>[,.'\u202f\xa0]\d{{3}}(?!\d))++(?>[.,]\d++)?+
            |\d++(?>[.,]\d++)?+))
            (?![:_]\d|[a-z]++\d)(?:[ ]?(?:%|(?P<scale>{"|".join(_scales())})\b))?
        )
        | (?<![\d:])(?P<clock>\d{{1,2}}:\d\d)(?::\d\d(?:\.\d++)?)?(?!\d)
        | (?<![a-z0-9_])(?P<id>(?=[a-z]{{0,12}}[-_]?\d)[a-z0-9]++(?>[-_][a-z0-9]++)*+)
        """,
        re.VERBOSE | re.IGNORECASE,
    )


def _matches(text: str) -> Iterator[re.Match[str]]:
    """The pattern is slow, so it is tried only on the lines that have a digit or an address."""
    hint, end = re.compile(_HINT), 0
    while found := hint.search(text, end):
        start, end = text.rfind("\n", 0, found.start()) + 1, text.find("\n", found.end())
        end = len(text) if end < 0 else end
        yield from _pattern().finditer(text, start, end)


def figures(text: str) -> Iterator[Figure]:
    """The numbers, dates, times and ids in `text`."""
    for found in _matches(text):
        if spelling := found["address"] or found["id"]:
            spelling = spelling.rstrip(".,;:!?")
            yield Figure(
                FigureKind.ID, spelling, (fold(re.sub(r"^https?://(www\.)?", "", spelling)),)
            )
        elif spelling := found["iso"] or found["numeric"] or found["written"]:
            yield Figure(FigureKind.DATE, spelling.rstrip("."), _dates(spelling))
        elif spelling := found["meridiem"] or found["clock"]:
            yield Figure(FigureKind.TIME, spelling, _times(spelling))
        elif len(found["number"]) <= 24:
            yield _number(found[0], found["number"], (found["scale"] or "").lower())


@lru_cache(maxsize=1024)
def _dates(spelling: str) -> tuple[tuple[int, int, int], ...]:
    """Each reading of a date as (year, month, day). The year is 0 if none is given."""
    parts = [int(part) for part in re.findall(r"\d+", spelling)]
    month_name = re.search(rf"\b{_any_month()}\b", spelling, re.IGNORECASE)
    if month_name:
        month = next(n for n, m in _months().items() if re.fullmatch(m, month_name[0], re.I))
        return ((parts[1] if len(parts) > 1 else 0, month, parts[0]),)
    first, second, third = parts
    return (
        ((first, second, third),)
        if first > 31
        else ((third, first, second), (third, second, first))
    )


def _times(spelling: str) -> tuple[int, ...]:
    """Each reading of a time, in minutes since midnight. "2:30" may be a.m. or p.m."""
    hour, minute, *_ = [*map(int, re.findall(r"\d+", spelling)), 0]
    if half := re.search("[ap]", spelling.lower()):
        return ((hour % 12 + (12 if half[0] == "p" else 0)) * 60 + minute,)
    either = 0 < hour < 12 and not spelling.startswith("0")
    return (hour * 60 + minute, *([(hour + 12) * 60 + minute] if either else []))


@lru_cache(maxsize=1024)
def _number(spelling: str, digits: str, scale: str) -> Figure:
    """A number, read with both the comma and the point as the decimal mark where it can be."""
    digits = re.sub("['\u202f\xa0]", "", digits)
    spellings = []
    for group, point in (",.", ".,"):
        whole, _, fraction = digits.partition(point)
        grouped = all(len(part) == 3 for part in whole.split(group)[1:])
        if grouped and (not fraction or fraction.isdecimal()):
            spellings.append(Decimal(f"{whole.replace(group, '')}.{fraction}"))
    readings = [float(number) for number in spellings]
    places = -int(spellings[0].as_tuple().exponent) if spellings else 0
    tolerance = 0.5 * 10.0**-places
    if scale == "m":  # "5 m" may be metres or millions
        readings += [reading * _scales()[scale] for reading in readings]
    elif scale:
        readings, tolerance = (
            [reading * _scales()[scale] for reading in readings],
            tolerance * _scales()[scale],
        )
    if not spellings:  # a list such as 3,14,15, or a version
        readings = [float(part) for part in re.findall(r"\d+", digits)]
    return Figure(FigureKind.NUMBER, spelling, tuple(dict.fromkeys(readings)), tolerance)


_CAPITALISED = r"[^\W\d_a-z][^\W\d_]*+(?>['’-][^\W\d_]++)*+(?![\w]|-\d)"
_NAME = rf"(?<![\w'’-]){_CAPITALISED}(?:[ ]{_CAPITALISED}){{0,5}}"
_QUOTED = r"(?<!\w)[\"“']([^\W\d_a-z][^\"”'\n]{3,60})[\"”'](?!\w)"


def names(text: str) -> Iterator[Figure]:
    """The proper names in `text`: quoted titles and capitalised words.

    Headings, labels ("Total:") and the first word of a sentence are capitalised anyway, and are
    left out.
    """
    not_a_name = f"{_any_month()}|{_PATTERNS.not_names}"
    for line in text.splitlines():
        if line.lstrip().startswith("#"):
            continue
        for quoted in re.finditer(_QUOTED, line):
            yield Figure(FigureKind.NAME, quoted[1].rstrip(".,"), ())
        for found in re.finditer(_NAME, line):
            before = line[max(0, found.start() - 8) : found.start()].rstrip(" *_\"'“(`")
            parts = [part for part in found[0].split() if part[0].isupper()]
            numbered = re.search(r"\d[.)]$", before)
            if line[found.end() : found.end() + 4].lstrip("*_").startswith(":") and not numbered:
                continue
            listed = numbered or before[-1:] in ("-", "•", ":", "|")
            if not before or before[-1] in ".!?" or listed:
                # Drop the first word, unless this is a list item of several capitalised words.
                parts = parts if listed and len(parts) > 1 else parts[1:]
            parts = [part for part in parts if not re.fullmatch(not_a_name, part, re.IGNORECASE)]
            if parts and not (len(parts) == 1 and (parts[0].isupper() or len(parts[0]) < 3)):
                yield Figure(FigureKind.NAME, " ".join(parts), ())
