"""The types of `[[forbid]]` and `[guard]`, and how the `when` table of a rule is read."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta, Struct

_Text = Annotated[str, Meta(pattern=r"\S")]
Globs = _Text | Annotated[tuple[_Text, ...], Meta(min_length=1)]
BOUNDS = ("over", "under")
UNTOLD = "cannot be told"  # ends the reason why a condition counts as met, though it may not be


class EarlierResult(Struct, frozen=True):
    """`unless_after`: a result of `tool` that matches `result`, or else any healthy one."""

    tool: Globs
    result: Globs | None = None


class HouseRule(Struct, frozen=True):
    """A `[[forbid]]` table. A call is forbidden if all the conditions that are given hold."""

    id: _Text
    tool: Globs
    message: _Text | None = None
    when: dict[str, Any] = {}  # read by `conditions`
    carries: Globs | None = None
    unless_to: Globs | None = None
    after: Globs | None = None
    unless_after: EarlierResult | None = None
    more_than: Annotated[int, Meta(ge=0)] = 0

    @property
    def needs_history(self) -> bool:
        return bool(self.carries or self.after or self.unless_after or self.more_than)


class GuardRules(Struct, frozen=True):
    deny: tuple[_Text, ...] = ()  # the ids of taint rules for which the guard does not ask
    mode: Literal["enforce", "observe"] | None = None


class Condition(NamedTuple):
    """One entry of `when`. It has either globs or bounds."""

    argument: str  # dots go inside
    globs: tuple[str, ...] = ()
    over: float | None = None
    under: float | None = None


def listed(globs: Globs | None) -> tuple[str, ...]:
    return (globs,) if isinstance(globs, str) else globs or ()


def conditions(when: dict[str, Any], above: str = "") -> Iterator[Condition]:
    """The entries of a valid `when`. TOML turns `a.b = 1` into nested tables, which are undone."""
    for key, value in when.items():
        if not isinstance(value, dict):
            values = value if isinstance(value, list) else [value]
            yield Condition(above + key, tuple(map(as_glob_text, values)))
        elif value.keys().isdisjoint(BOUNDS):
            yield from conditions(value, f"{above}{key}.")
        else:
            yield Condition(above + key, (), value.get("over"), value.get("under"))


def as_glob_text(value: object) -> str:
    """A text, a number or a boolean as a glob sees it. 2.0 is "2"."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)
