"""The values that a text states: numbers, dates, times, ids and names, compared by value."""

import re
from collections.abc import Iterator
from decimal import Decimal
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from upriver._text.folding import fold


class FigureKind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TIME = "time"
    ID = "id"
    NAME = "name"


class Figure(NamedTuple):
    """A stated value. It has several readings where its spelling allows them, as 1.234 does."""

    sort: FigureKind
    text: str
    readings: tuple[object, ...]
    slack: float = 0  # how far from a reading the truth may be: half of the last digit shown


_MONTHS = (
    "jan(?:uary|uar|vier)?|enero|gennaio",
    "feb(?:ruary|ruar|rero|braio)?|février",
    "mar(?:ch|zo|s|ço)?|märz",
    "apr(?:il|ile)?|abril|avril",
    "ma[yi]o?|maggio",
    "jun(?:e|i|io|ho)?|juin",
    "jul(?:y|i|io|ho)?|juillet",
    "aug(?:ust)?|agosto|août",
    "sep(?:t|tember|tiembre|tembre)?",
    "o[ck]t(?:ober|ubre|obre)?",
    "nov(?:ember|iembre|embre)?",
    "de[cz](?:ember)?|diciembre|décembre",
)
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9}


@cache
def _pattern() -> re.Pattern[str]:
    day = r"\d{1,2}(?:st|nd|rd|th|er|\.)?"
    return re.compile(
        rf"""(?<![a-z0-9_])(?:
          (?P<address>(?:https?://|www\.)[^\s<>"'()\[\]*`]++
            |(?<![\w.+-])[\w.+-]++@[\w-]++(?>\.[\w-]++)++)
        | (?P<iso>\d{{4}}[-/年]\d{{1,2}}[-/月]\d{{1,2}})(?!\d)T?
        | (?P<numeric>\d{{1,2}}(?P<mark>[/.-])\d{{1,2}}(?P=mark)\d{{4}})(?!\d)
        | (?P<written>{_MONTH}\.?[ ]{day}(?![\d:])(?:,?[ ]\d{{4}})?
            |{day}[ ](?:of[ ]|de[ ])?{_MONTH}\b(?:,?[ ](?:de[ ])?\d{{4}})?)
        | (?P<meridiem>\d{{1,2}}(?::\d\d)?(?::\d\d)?[ ]?[ap]\.?m\b)
        | (?P<number>(?:\d{{1,3}}(?>[,.'\u202f\xa0]\d{{3}}(?!\d))++(?>[.,]\d++)?+
            |\d++(?>[.,]\d++)?+))
            (?![:_]\d|[a-z]++\d)(?:[ ]?(?:%|(?P<scale>k|m|bn|thousand|million|billion)\b))?
        )
        | (?<![\d:])(?P<clock>\d{{1,2}}:\d\d)(?::\d\d(?:\.\d++)?)?(?!\d)
        | (?<![a-z0-9_])(?P<id>(?=[a-z]{{0,12}}[-_]?\d)[a-z0-9]++(?>[-_][a-z0-9]++)*+)
        """,
        re.VERBOSE | re.IGNORECASE,
    )


def figures(text: str) -> Iterator[Figure]:
    """The numbers, dates, times and ids in `text`."""
    for found in _pattern().finditer(text):
        if said := found["address"] or found["id"]:
            said = said.rstrip(".,;:!?")
            yield Figure(FigureKind.ID, said, (fold(re.sub(r"^https?://(www\.)?", "", said)),))
        elif said := found["iso"] or found["numeric"] or found["written"]:
            yield Figure(FigureKind.DATE, said.rstrip("."), _dates(said))
        elif said := found["meridiem"] or found["clock"]:
            yield Figure(FigureKind.TIME, said, _times(said))
        elif len(found["number"]) <= 24:
            yield _number(found[0], found["number"], (found["scale"] or "").lower())


@lru_cache(maxsize=1024)
def _dates(said: str) -> tuple[tuple[int, int, int], ...]:
    """Year, month and day; the year is 0 where none is given."""
    parts = [int(part) for part in re.findall(r"\d+", said)]
    letters = re.search(rf"\b{_MONTH}\b", said, re.IGNORECASE)
    if letters:
        month = next(n for n, m in enumerate(_MONTHS, 1) if re.fullmatch(m, letters[0], re.I))
        return ((parts[1] if len(parts) > 1 else 0, month, parts[0]),)
    first, second, third = parts
    return (
        ((first, second, third),)
        if first > 31
        else ((third, first, second), (third, second, first))
    )


def _times(said: str) -> tuple[int, ...]:
    """Minutes since midnight. "2:30" with no a.m. or p.m. may be either."""
    hour, minute, *_ = [*map(int, re.findall(r"\d+", said)), 0]
    if half := re.search("[ap]", said.lower()):
        return ((hour % 12 + (12 if half[0] == "p" else 0)) * 60 + minute,)
    either = 0 < hour < 12 and not said.startswith("0")
    return (hour * 60 + minute, *([(hour + 12) * 60 + minute] if either else []))


@lru_cache(maxsize=1024)
def _number(said: str, digits: str, scale: str) -> Figure:
    digits = re.sub("['\u202f\xa0]", "", digits)
    spellings = []
    for group, point in (",.", ".,"):
        whole, _, fraction = digits.partition(point)
        grouped = all(len(part) == 3 for part in whole.split(group)[1:])
        if grouped and (not fraction or fraction.isdecimal()):
            spellings.append(Decimal(f"{whole.replace(group, '')}.{fraction}"))
    readings = [float(number) for number in spellings]
    places = -int(spellings[0].as_tuple().exponent) if spellings else 0
    slack = 0.5 * 10.0**-places
    if scale == "m":  # as often metres as millions
        readings += [reading * _SCALES[scale] for reading in readings]
    elif scale:
        readings, slack = [reading * _SCALES[scale] for reading in readings], slack * _SCALES[scale]
    if not spellings:  # a list such as 3,14,15, or a version
        readings = [float(part) for part in re.findall(r"\d+", digits)]
    return Figure(FigureKind.NUMBER, said, tuple(dict.fromkeys(readings)), slack)


_CAPITALISED = r"[^\W\d_a-z][^\W\d_]*+(?>['’-][^\W\d_]++)*+(?![\w]|-\d)"
_NAME = rf"(?<![\w'’-]){_CAPITALISED}(?:[ ]{_CAPITALISED}){{0,5}}"
_QUOTED = r"(?<!\w)[\"“']([^\W\d_a-z][^\"”'\n]{3,60})[\"”'](?!\w)"
_CALENDAR = rf"(?:{_MONTH}|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|[ap]m|i(?:['’]\w+)?|ok)"


def names(text: str) -> Iterator[Figure]:
    """Capitalised words that are not so for their place in a sentence, a heading or a label."""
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
                # The first word is capitalised anyway; a list's item may be a name as a whole.
                parts = parts if listed and len(parts) > 1 else parts[1:]
            parts = [part for part in parts if not re.fullmatch(_CALENDAR, part, re.IGNORECASE)]
            if parts and not (len(parts) == 1 and (parts[0].isupper() or len(parts[0]) < 3)):
                yield Figure(FigureKind.NAME, " ".join(parts), ())
