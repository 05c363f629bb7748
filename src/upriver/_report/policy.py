"""`learn`: a policy file, written for people to read and edit."""

import glob
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping

from upriver._gate.learning import ToolProfile
from upriver._policy import VERSION
from upriver._text.terminal import inert

_MOST_DESTINATIONS = 50
_WIDTH = 100
_HEADER = """\
# An Upriver policy, learned from {runs} known-good run(s). Read it, correct it and commit it.
#
# role                what the tool is: source, sink, shell, sanitizer or trusted
# usual_destinations  these pass; another that untrusted text supplies is an error (globs work)
# usual_sources       the tools whose results are expected to flow into this one

version = {version}
"""


def render(tools: Mapping[str, ToolProfile], runs: int) -> str:
    sections = [_HEADER.format(runs=runs, version=VERSION)]
    sections += ("\n".join(_section(name, profile)) + "\n" for name, profile in tools.items())
    text = "\n".join(sections)
    return text + _stamp(text.encode()).decode()


def is_learned(content: bytes) -> bool:
    """Whether a file is empty or unchanged since `render`, so that replacing it loses no edit."""
    return not content or content.endswith(_stamp(content[: -len(_stamp(b""))]))


def _stamp(content: bytes) -> bytes:
    """The last line of a learned policy: a checksum of `content`, which shows later edits."""
    return b"\n# as learned: %08x\n" % zlib.crc32(content)


def _section(name: str, profile: ToolProfile) -> Iterator[str]:
    role = profile.role
    yield f"[tools.{name if re.fullmatch(r'[A-Za-z0-9_-]+', name) else _literal(name)}]"
    # An unknown tool's role is commented out: setting it would end the stricter checks on it.
    lead = "# " if role.unknown else ""
    yield f"{lead}role = {json.dumps(role.names)}  # {inert(role.why)}"
    if role.writes or profile.destinations:
        usual = _commonest(profile.destinations)
        if left := len(profile.destinations) - len(usual):
            yield (
                f"# It varies its destinations too much for a list: {left} rarer ones are left out."
            )
        yield from _array("allowed_destinations" if left else "usual_destinations", usual)
    if role.writes:
        yield from _array("usual_sources", sorted(profile.sources))


def _commonest(destinations: Counter[str]) -> list[str]:
    ranked = sorted(destinations, key=lambda place: (-destinations[place], place))
    return sorted(ranked[:_MOST_DESTINATIONS])


def _array(key: str, items: list[str]) -> Iterator[str]:
    literals = list(map(_literal, items))
    if len(line := f"{key} = [{', '.join(literals)}]") <= _WIDTH:
        yield line
    else:
        yield from (f"{key} = [", *(f"    {literal}," for literal in literals), "]")


def _literal(text: str) -> str:
    """A TOML string that, read as a glob, matches only `text`."""
    escaped = (
        char if char.isprintable() and char not in '"\\' else f"\\U{ord(char):08x}"
        for char in glob.escape(text.encode(errors="replace").decode())
    )
    return f'"{"".join(escaped)}"'
