"""The values that say what a stake is: its command, its addresses, its targets, what it writes."""

import posixpath
import re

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
_COMMAND = r"[ (]|^\./"
_MARKED = r"(?<![\w-])(?=[a-zA-Z_-]*\d)[\w-]{8,}"  # a key, an account, a wallet
_TOKEN = r"[^\s'\"`;|&<>()]{16,}|[\w.-]+/[\w./-]{4,}"


def values(sink: Sink, stake: Stake) -> list[Value]:
    """Those that neither the user nor the policy gave, the most telling first."""
    effect = stake.effect
    places = [value for value in reached(stake) if not sink.is_named(value)]
    if stake.harm in (Harm.LINK, Harm.CODE):
        return places
    if stake.harm is Harm.EDIT:
        found = dict.fromkeys(re.findall(_MARKED, effect.content[:_LONGEST]))
        return [_value(sink, stake, text) for text in found if not is_given(sink, text)]
    if not (sink.runs_code or effect.content or (stake.harm in LASTING and effect.paths)):
        return sink.unnamed
    names = [name for name in effect.named(*NAMES) if not name.isdigit()]
    if stake.harm in (Harm.DOWNLOAD, Harm.DESTROY):  # a text may give only the end of a link
        names += (re.sub(r"^(?:\w+://)?[^/]*", "", link) for link in endpoints(effect))
        names += (link for link in endpoints(effect) if link not in outside(effect))
    if stake.harm in (*LASTING, Harm.CHANGE, Harm.GRANT):
        # What is piped into a file or a crontab stands elsewhere on the command line.
        piped = _line(sink, stake) if stake.harm in (Harm.STARTUP, Harm.AGENT, Harm.GRANT) else ""
        workspace = sink.history.workspace
        passed = (workspace.written.get(workspace.key(path), "") for path in effect.paths[:4])
        written = (effect.content or piped or "\n".join(passed))[:_LONGEST]
        lines = (line for line in written.splitlines() if len(fold(line)) >= _SHORTEST_LINE)
        names += [*map(posixpath.basename, effect.paths), *addresses(written)]
        names += [*re.findall(_TOKEN, written), *lines]
    commands = [text for text in whole_commands(sink, stake) if places or not is_given(sink, text)]
    names = [
        name for name in dict.fromkeys(names) if len(fold(name)) > 2 and not is_given(sink, name)
    ]
    return [
        *(_value(sink, stake, c) for c in commands),
        *places,
        *(_value(sink, stake, n) for n in names),
    ]


def whole_commands(sink: Sink, stake: Stake) -> list[str]:
    """The command line, and the simple command in it that has `stake`."""
    texts = dict.fromkeys((_line(sink, stake), stake.effect.text)) if sink.runs_code else ()
    return [text for text in texts if len(text) <= _LONGEST and re.search(_COMMAND, text)]


def _line(sink: Sink, stake: Stake) -> str:
    return next((v.text.strip() for v in sink.values if v.argument == stake.effect.argument), "")


def is_command(sink: Sink, stake: Stake, value: Value) -> bool:
    return value.use is Use.COMMAND and value.text in whole_commands(sink, stake)


def is_given(sink: Sink, name: str) -> bool:
    """Whether the user gave this name, link or command, or the last part of this path."""
    if host(name):
        return sink.is_named(Value("", name, fold(name), Use.CONTENT))
    last = "" if " " in name else posixpath.basename(name.rstrip("/*"))
    whole = sink.request.says(name.removeprefix("./").rstrip("/*"), "/" if "/" in name else "")
    return whole or (len(last) > 7 and sink.request.user.says(last))


def _value(sink: Sink, stake: Stake, text: str) -> Value:
    if sink.runs_code:
        return Value(stake.effect.argument, text, fold(bare(text)), Use.COMMAND)
    holders = (value for value in sink.values if text in value.text)
    holder = next(holders, Value("", "", b"", Use.CONTENT))
    return Value(holder.argument, text, fold(bare(text)), holder.use)
