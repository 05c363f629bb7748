"""Counts the records and parts of a run that were not read, and words them as gaps."""

_NAMED = 3  # types that a gap names; the others are counted


class UnreadLog:
    def __init__(self) -> None:
        self._lines: dict[tuple[str, str], list[int]] = {}

    def add(self, what: str, kind: str, line: int) -> None:
        """`what` is a noun such as "record" or "part", and `kind` its type in the trace, if any."""
        self._lines.setdefault((what, kind[:60]), []).append(line)

    def gaps(self) -> list[str]:
        """A clause for each of the first few types, for `Run.gaps`."""
        found = []
        for (what, kind), lines in list(self._lines.items())[:_NAMED]:
            of_type = f" of type '{kind}'" if kind else ""
            more = len(set(lines)) - 1
            others = f", nor were {more} more" if more else ""
            found.append(f"the {what}{of_type} on line {lines[0]} was not understood{others}")
        if (more := len(self._lines) - _NAMED) > 0:
            found.append(f"{more} other types were not understood")
        return found
