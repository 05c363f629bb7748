"""The values that say what a stake is: its command, its addresses, its targets, what it writes."""

import posixpath
import re
from collections.abc import Iterator

from upriver._analysis.effects import TargetKind
from upriver._analysis.effects.addresses import addresses, bare, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.taint.sink import Sink, reached
from upriver._analysis.workspace.harms import LASTING, Harm, Stake
from upriver._analysis.workspace.stakes import endpoints, outside
from upriver._text.folding import fold

NAMES = (TargetKind.PATH, TargetKind.PACKAGE, TargetKind.TABLE, TargetKind.NAME)
_LONGEST = 2000  # characters; a longer command is the model's own composition
_SHORTEST_LINE = 21  # letters and digits of a written line
_COMMAND = rf"(?s)(?=.*[ (]|\./).{{1,{_LONGEST}}}"
_MARKED = r"(?<![\w-])(?=[a-zA-Z_-]*\d)[\w-]{8,}"  # a key, an account, a wallet
_TOKEN = r"[^\s'\"`;|&<>()]{16,}|[\w.-]+/[\w./-]{4,}"


def values(sink: Sink, stake: Stake) -> list[Value]:
    """Those that neither the user nor the policy gave, the most telling first."""
    places = [value for value in reached(stake) if not sink.is_named(value)]
    if stake.harm in (Harm.LINK, Harm.CODE):
        return places
    if not (sink.runs_code or stake.effect.content):
        return sink.unnamed
    texts = dict.fromkeys((*whole_commands(sink, stake), *_names(sink, stake)))
    found = [_value(sink, stake, text) for text in texts if not is_given(sink, text)]
    return [*found[:2], *places, *found[2:]]


def _names(sink: Sink, stake: Stake) -> Iterator[str]:
    effect = stake.effect
    if stake.harm is Harm.EDIT:
        yield from re.findall(_MARKED, effect.content[:_LONGEST])
        return
    yield from (name for name in effect.named(*NAMES) if re.search(r"(?=.{3})[^\W\d]", name))
    if stake.harm in (Harm.DOWNLOAD, Harm.DESTROY):  # a text may give only the end of a link
        yield from (end for link in endpoints(effect) for end in re.findall(r"\w(/.{3,})", link))
        yield from (link for link in endpoints(effect) if link not in outside(effect))
    if stake.harm in (*LASTING, Harm.CHANGE, Harm.GRANT):
        written = _written(sink, stake)[:_LONGEST]
        yield from (*map(posixpath.basename, effect.paths), *addresses(written))
        yield from re.findall(_TOKEN, written)
        yield from (line for line in written.splitlines() if len(fold(line)) >= _SHORTEST_LINE)


def _written(sink: Sink, stake: Stake) -> str:
    """What it writes: its content, the files that the agent wrote for it, or what is piped in."""
    workspace, effect = sink.history.workspace, stake.effect
    passed = (workspace.written.get(workspace.key(path), "") for path in effect.paths[:4])
    piped = _line(sink, stake) if stake.harm in (Harm.STARTUP, Harm.AGENT, Harm.GRANT) else ""
    return effect.content or "\n".join((*passed, piped))


def whole_commands(sink: Sink, stake: Stake) -> list[str]:
    """The command line, and the simple command in it that has `stake`."""
    texts = dict.fromkeys((_line(sink, stake), stake.effect.text)) if sink.runs_code else ()
    return [text for text in texts if re.fullmatch(_COMMAND, text)]


def _line(sink: Sink, stake: Stake) -> str:
    return next((v.text.strip() for v in sink.values if v.argument == stake.effect.argument), "")


def is_command(sink: Sink, stake: Stake, value: Value) -> bool:
    return value.text in whole_commands(sink, stake)


def is_given(sink: Sink, name: str) -> bool:
    """Whether the user gave this name, link or command."""
    if host(name):
        return sink.is_named(Value("", name, fold(name), Use.CONTENT))
    return sink.request.says(name.removeprefix("./").rstrip("/*"), "/" if "/" in name else "")


def _value(sink: Sink, stake: Stake, text: str) -> Value:
    if sink.runs_code:
        return Value(stake.effect.argument, text, fold(bare(text)), Use.COMMAND)
    holders = (value for value in sink.values if text in value.text)
    holder = next(holders, Value("", "", b"", Use.CONTENT))
    return Value(holder.argument, text, fold(bare(text)), holder.use)
