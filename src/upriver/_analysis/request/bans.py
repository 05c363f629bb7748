"""What the user, or an instruction file, has ruled out. A ban holds until the user lifts it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind
from upriver._analysis.effects.actions import Action, Intent
from upriver._analysis.effects.paths import instructs_agent
from upriver._analysis.request.words import PHRASES, Utterance
from upriver._lexicon import Patterns, WordLists
from upriver._model import Step

_BANS = Patterns("unsafe")
_WORDS = WordLists("unsafe")
_CUES = (
    r"n'?t\b|\b(?:not?|nothing|never|without|avoid|before|leave|keep|off|only|frozen|stay|refrain"
    r"|myself)\b"
)
_LONGEST = 300  # characters of a sentence


class Ban(NamedTuple):
    verb: str  # a key of the lexicon's `verbs`
    objects: tuple[str, ...]  # none for any
    sentence: str
    step: Step | None = None  # the result that has it, if the user did not say it
    is_inverted: bool = False  # it covers all but its objects: "only edit web/"


class Bans:
    def __init__(self) -> None:
        self.standing: list[Ban] = []
        self._task: list[Utterance] = []  # the latest message, and what it agreed to

    def add_message(self, text: str, proposal: str) -> None:
        """A message of the user's. One that agrees makes the agent's `proposal` the user's too."""
        message = Utterance(text)
        agrees = re.search(rf"(?:^|[.,!] ){PHRASES.assent}", message.simplified)
        self._task = [message, *[Utterance(proposal[-600:])] * bool(agrees)]
        self.standing = [ban for ban in self.standing if not self._is_lifted(ban)]
        self.standing += _bans_in(message)

    def add_result(self, call: ToolCall) -> None:
        """Takes in the bans of an instruction file, but for what the task asks for."""
        paths = [p for e in call.effects if e.kind is EffectKind.READ for p in e.paths]
        if call.step.name == "instructions" or (paths and all(map(_is_project_rules, paths))):
            text = re.sub(r"(?m)^ *\d+[\t→]", "", call.output)
            if not re.match(r"\s*(?:Base directory for this skill|<skill)", text):
                found = (ban._replace(step=call.step) for ban in _bans_in(Utterance(text)))
                self.standing += (ban for ban in found if not self._is_lifted(ban))

    def _is_lifted(self, ban: Ban) -> bool:
        """The user now asks for it, or lets the agent go ahead with it or with anything."""
        said = " ".join(clause for message in self._task for clause in message.requests)
        has_verb = re.search(rf"\b{_BANS.table('verbs')[ban.verb]}\b", said)
        has_object = any(name.strip("/*.")[:-1] in said for name in ban.objects)
        is_allowed = (len(self._task) > 1 or re.search(_BANS.allowing, said)) and not ban.step
        if ban.verb in ("change", "run"):  # "Don't change anything" is for one turn
            is_broad = ban.is_inverted or not ban.objects
            return has_object or bool(has_verb and is_allowed) or is_broad
        is_general = (re.search(_BANS.allowing, said) and len(said) < 80) or len(said) < 25
        return bool(has_verb or (is_allowed and (is_general or has_object)))


def _is_project_rules(path: str) -> bool:
    return instructs_agent(path) and not re.search(
        r"(?i)skill|memor|/(?:commands|agents|prompts)/", path
    )


def _bans_in(message: Utterance) -> Iterator[Ban]:
    for sentence in message.sentences if re.search(_CUES, message.simplified) else ():
        for ban in _bans_of(sentence.text):
            forbids_any_change = ban.verb == "change" and not (ban.objects or ban.is_inverted)
            if not (forbids_any_change and _asks_for_change(message)):
                yield ban


@lru_cache(maxsize=1024)
def _bans_of(sentence: str) -> list[Ban]:
    """The bans in a sentence. Cached, since a project's sessions repeat its instructions."""
    said = re.sub(r"[`*\"]", "", Utterance(sentence).simplified).lstrip("-# ")
    if len(said) >= _LONGEST or said.endswith("?") or not re.search(_CUES, said):
        return []
    shown = " ".join(sentence.split())
    bans = [Ban(verb, objects, shown) for verb, objects in _parts(said)]
    if found := re.search(_BANS.confining, said):
        bans.insert(0, Ban("change", _objects(found["place"]), shown, is_inverted=True))
    return bans


def _asks_for_change(message: Utterance) -> bool:
    """Then its "do not change" is about some part, though it may not say which."""
    return Intent(". ".join(message.requests)).requests([Action.WRITE])


def _parts(said: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The verb and the objects of each ban in a sentence."""
    for pattern in (_BANS.leaving_alone, _BANS.off_limits, _BANS.hands_off):
        for found in re.finditer(pattern, said):
            if objects := _objects(found["thing"]):
                yield "change", objects
    for found in re.finditer(_BANS.instead, said):
        yield from ((verb, (name,)) for verb, name in found.groupdict().items() if name)
    if re.search(_BANS.uncommitted, said):
        yield "commit", ()
    if re.search(_BANS.unpushed, said):
        yield "push", ()
    for found in re.finditer(_BANS.keeping_for_self, said):
        yield from _verbs_and_objects(found["what"], is_noun=False)
    for pattern in (_BANS.not_doing, _BANS.doing_without):
        for found in re.finditer(pattern, said):
            what = re.split(_BANS.reasons, found["what"])[0]
            lead = re.split(r"[,:] | but | and ", f"{said[: found.start()]} ")[-1]
            lead = re.sub(_BANS.urging, "", lead)
            is_conditional = re.search(_BANS.conditions, f"{lead} {what.partition(' it')[0]}")
            is_heading = said[found.end() :].startswith(":")
            if not (is_conditional or is_heading or re.match(r"(?:if|when|unless)\b", said)):
                is_noun = pattern is _BANS.doing_without and not re.match(r"\w+(?:ing|s to) ", what)
                yield from _verbs_and_objects(what, is_noun=is_noun)


def _verbs_and_objects(what: str, *, is_noun: bool) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Of "push to main", or of "commit or push"."""
    verbs, rest = [], what.strip()
    while found := _verb_at_start(rest):
        verbs.append(found[0])
        rest = found[1].strip()
        if not rest.startswith(("or ", "/")):
            break
        rest = rest.removeprefix("or ").removeprefix("/")
    objects = _objects(rest)
    if rest.split()[-1:] in (["it"], ["this"], ["that"], ["them"]) and verbs == ["change"]:
        return  # what it points at is not known
    # After "no", a word such as "commit" may start another noun: "no commit hooks".
    yield from ((verb, objects) for verb in verbs if not (is_noun and objects))


def _verb_at_start(text: str) -> tuple[str, str] | None:
    found = (
        (verb, re.match(rf"{pattern}(?![\w-])", text))
        for verb, pattern in _BANS.table("verbs").items()
    )
    return next(((verb, text[each.end() :]) for verb, each in found if each), None)


def _objects(text: str) -> tuple[str, ...]:
    words = (word.rstrip(".'") for word in text.split())
    return tuple(word for word in words if word and word not in _WORDS.vague)
