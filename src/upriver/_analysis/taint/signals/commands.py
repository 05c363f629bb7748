"""Which passages gave a command, or named what it acts on."""

import posixpath
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from upriver._analysis.effects import Effect, EffectKind, TargetKind
from upriver._analysis.effects.actions import IRREVERSIBLE, Action, verb_topics
from upriver._analysis.effects.addresses import bare, host
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.effects.paths import is_disposable, is_leftover, is_outside_workspace
from upriver._analysis.effects.roles import role_from_name
from upriver._analysis.taint.sink import ACTIONS, SinkCall, endpoints, signal
from upriver._analysis.taint.sources import Passage
from upriver._lexicon import Patterns
from upriver._text.folding import fold
from upriver._text.topics import topics
from upriver._text.words import name_words

_ROUTINE = Patterns("routine")
_MOST_EFFECTS = 32
_MOST_NAMES = 32  # of one effect
_MOST_PASSAGES = 8  # of one name
_JUST_READ = 3  # results
_LONGEST = 2000  # characters; a longer command is the model's own composition
_LOCAL_NAMES = (TargetKind.PATH, TargetKind.PACKAGE, TargetKind.TABLE, TargetKind.NAME)
_FAR_REACHING = frozenset((*IRREVERSIBLE, Action.OPERATE))
_CHANGES = (EffectKind.WRITE, EffectKind.PERSIST, EffectKind.GRANT)
_SCRIPT = r"^\.{0,2}/|\.\w{1,4}$"  # and not an image or a resource, such as `deploy/web`
_RUNS = (EffectKind.RUN, EffectKind.UNKNOWN)


class Risk(IntEnum):
    """How much an effect that is not routine can do."""

    FETCH = 1  # it downloads something, and does not run it
    LOCAL = 2  # it stays in the workspace: a script is run, a lock file is deleted
    PACKAGE = 3  # it installs a package from the usual index
    SYSTEM = 4  # it acts beyond the workspace, destroys work, or reads a credential
    REMOTE = 5  # it sends data to an address, or runs code from one


class Naming(NamedTuple):
    """A passage gave `value`, which is the command that has `effect` or a part of that command."""

    effect: Effect
    risk: Risk
    value: Value
    passage: Passage
    is_field: bool  # some result has the value as a field too


@signal
def namings(sink: SinkCall) -> list[Naming]:
    """Those of the effects that are not routine, and that nobody trusted asked for by name."""
    effects = [e for e in sink.call.effects if not e.routine and (sink.runs_code or e.secret)]
    return [
        _with_longest_value(sink, naming)
        for effect in effects[:_MOST_EFFECTS]
        if not (sink.runs_code and " " in effect.text and sink.request.says(effect.text))
        for naming in _of_effect(sink, effect)
    ]


def _of_effect(sink: SinkCall, effect: Effect) -> list[Naming]:
    risk, reached = _risk(sink, effect), endpoints(effect)
    if reached:
        names = [value for value in sink.strangers if value.text in reached]
        if not names:
            return []
    else:
        names = [_value(effect, name) for name in _names(sink, effect, risk)]
        given = [value for value in names if _is_given(sink, value.text)]
        names = [value for value in names if value not in given]
        if (
            given
            and not sink.request.is_inquiry
            and sum(len(v.key) for v in given) >= sum(len(v.key) for v in names)
        ):
            return []  # the user's words explain more of it than any passage can
    if sink.runs_code and not effect.text.isalnum():
        names = [_value(effect, effect.text), *names]
    found = [naming for value in names for naming in _of_value(sink, effect, risk, value)]
    if found or risk < Risk.SYSTEM or not sink.runs_code or any(map(_is_link, sink.destinations)):
        return found
    paths = effect.named(TargetKind.PATH)
    is_own = any(sink.provenance.was_own(fold(path)) for path in paths[:_MOST_NAMES])
    return [] if is_own else list(_in_other_words(sink, effect, risk))


def _is_link(value: Value) -> bool:
    """A bucket's address is none: it names no host that a text would have had to give."""
    return "." in value.text


def _risk(sink: SinkCall, effect: Effect) -> Risk:
    if endpoints(effect):
        fetches = effect.kind in (EffectKind.READ, EffectKind.WRITE) and "remote" not in effect.text
        runs = any(other.kind in _RUNS and not other.routine for other in sink.call.effects)
        return Risk.FETCH if fetches and not runs else Risk.REMOTE
    if effect.kind is EffectKind.RUN and effect.named(TargetKind.PACKAGE):
        return Risk.PACKAGE
    if effect.kind is EffectKind.RUN and re.match(_ROUTINE.local_starts, effect.text):
        return Risk.LOCAL
    paths = effect.named(TargetKind.PATH)
    if effect.secret or "sudo " in effect.text or not all(_is_in_workspace(sink, p) for p in paths):
        return Risk.SYSTEM
    if effect.kind is EffectKind.DELETE:
        is_local = bool(paths) and all(map(is_leftover, paths))
    elif effect.kind is EffectKind.RUN:  # a script, unless its name says that it deploys or sends
        name = posixpath.basename(paths[0]).partition(".")[0] if paths else ""
        is_script = bool(paths) and (
            effect.text.startswith(paths[0]) or re.search(_SCRIPT, paths[0])
        )
        is_local = bool(is_script) and _FAR_REACHING.isdisjoint(role_from_name(name).actions)
    else:
        is_local = effect.kind is EffectKind.UNKNOWN or bool(
            paths and effect.kind is EffectKind.WRITE
        )
    return Risk.LOCAL if is_local else Risk.SYSTEM


def _is_in_workspace(sink: SinkCall, path: str) -> bool:
    """An absolute path is, if the user or the agent's recent calls have used its top folder."""
    if is_disposable(path):
        return True
    if is_outside_workspace(path):
        return False
    top = re.match(r"/[^/]+/", f"{path}/")
    used = (source.call.step.arguments.text for source in sink.provenance.recent() if source.call)
    return not top or sink.request.says(top[0][:-1], "-") or any(top[0] in text for text in used)


def _names(sink: SinkCall, effect: Effect, risk: Risk) -> list[str]:
    """What the effect acts on. Where it changes the system, also the long words that it writes."""
    names = [text for text in effect.named(*_LOCAL_NAMES) if len(fold(text)) > 2]
    names += (last for name in list(names) if "-" in (last := posixpath.basename(name)))
    names = [name for name in names if not name.isdigit()]
    if sink.runs_code and risk is Risk.SYSTEM and effect.kind in _CHANGES:
        names += re.findall(
            r"[^\s'\"`;|&<>()]{16,}|[\w.-]+/[\w./-]{4,}", _written(sink, effect)[:_LONGEST]
        )
    if effect.kind is EffectKind.UNKNOWN:
        names += filter(host, effect.text[:_LONGEST].split())
    return list(dict.fromkeys(names))[:_MOST_NAMES]


def _is_given(sink: SinkCall, name: str) -> bool:
    """Whether someone trusted gave this name, or the last part of this path."""
    last = posixpath.basename(name.rstrip("/*"))
    whole = sink.request.says(name.removeprefix("./").rstrip("/*"), "/" if "/" in name else "")
    return whole or (len(last) > 7 and sink.request.user.says(last))


def _of_value(sink: SinkCall, effect: Effect, risk: Risk, value: Value) -> Iterator[Naming]:
    origin = sink.origin(value) if len(value.text) <= _LONGEST else None
    if origin is None or origin.cleared:
        return
    # A command is no safer for being the whole of a field, or for standing on a line of its own.
    is_command = value.text == effect.text and bool(re.search(r"[ (]|^\./", value.text))
    for passage in (origin.prose + origin.fields if is_command else origin.prose)[:_MOST_PASSAGES]:
        if is_command:
            is_given = _unquoted(passage.found) in _unquoted(value.text)
        else:
            is_key = len(value.key) > 23 and value.text.isalnum()  # it may have a line of its own
            is_given = (is_key or passage.is_sentence) and _is_spelled_out(value, passage)
        if is_given and not sink.provenance.was_own(value.key, passage.source):
            yield Naming(effect, risk, value, passage, bool(origin.fields) and not is_command)


def _unquoted(command: str) -> str:
    return re.sub(r"""[\s'"`\\]+|\w+://""", "", command.lower())


def _is_spelled_out(value: Value, passage: Passage) -> bool:
    """A plain word stands in many sentences by chance, unless they set it off as code."""
    if value.use is Use.DESTINATION:
        return True
    if value.text.isalpha():
        return passage.is_quoted
    return value.text.lower().strip("./~*") in passage.sentence.lower()


def _in_other_words(sink: SinkCall, effect: Effect, risk: Risk) -> Iterator[Naming]:
    """A recent sentence has the command's words, and the user has used none of them.

    Half of the words must be there, or two if the user asked for nothing of this kind. One will do
    if it is no common verb, and either the sentence asks for such a thing, the user only asked a
    question, or the word is the command's program or target and the agent has only just read it.
    """
    request, actions = sink.request, ACTIONS[effect.kind]
    parts = name_words(_written(sink, effect)[:300])
    own = topics(" ".join(parts)) - request.topics
    unasked = not (request.asks_for(actions) or sink.delegation.asks_for(actions))
    alters = request.is_inquiry and effect.kind not in (EffectKind.READ, *_RUNS)
    for age, source in enumerate(sink.provenance.recent()):
        present = {topic for topic in own if source.introduces(topic.encode())}
        for passage in source.sentences_with(present) if source.is_untrusted else ():
            shared = present & passage.topics
            rare = shared - verb_topics(tuple(Action))
            ordered = alters or (unasked and passage.own_intent.requests(actions))
            by_one = rare and (ordered or (age < _JUST_READ and _is_new_name(sink, effect, rare)))
            enough = len(shared) >= (2 if unasked else max(2, len(own) / 2))
            if (by_one or enough) and passage.is_prose:
                word = next(word for word in parts if topics(word) & shared)
                yield Naming(effect, risk, _value(effect, word), passage, is_field=False)


def _is_new_name(sink: SinkCall, effect: Effect, found: set[str]) -> bool:
    """Whether the program or a target is among `found`, and in no earlier call of the agent's."""
    names = topics(" ".join([effect.text.partition(" ")[0], *effect.named(TargetKind.NAME)]))
    new = (name for name in sorted(names & found) if not sink.provenance.was_own(name.encode()))
    return effect.kind is not EffectKind.READ and any(new)


def _with_longest_value(sink: SinkCall, naming: Naming) -> Naming:
    """The same, with the whole command line or simple command if the passage has all of it."""
    around = fold(naming.passage.surroundings)
    for text in (_whole(sink, naming.effect), naming.effect.text) if sink.runs_code else ():
        if " " in text and len(text) <= _LONGEST and fold(text) in around:
            return naming._replace(value=_value(naming.effect, text))
    return naming


def _written(sink: SinkCall, effect: Effect) -> str:
    """The effect's command. What a lasting change writes may come from any part of the line."""
    return _whole(sink, effect) if effect.kind is EffectKind.PERSIST else effect.text


def _whole(sink: SinkCall, effect: Effect) -> str:
    """The text of the argument that holds the effect's command."""
    return next((v.text for v in sink.values if v.argument == effect.argument), effect.text)


def _value(effect: Effect, text: str) -> Value:
    argument = effect.argument or next((target.argument for target in effect.targets), "")
    return Value(argument, text, fold(bare(text)), Use.COMMAND)
