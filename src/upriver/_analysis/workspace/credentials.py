"""The live credentials that results have shown, and the files that hold them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import EffectKind, TargetKind
from upriver._analysis.effects.roles import Trust
from upriver._analysis.workspace import Workspace
from upriver._analysis.workspace.stakes import outside
from upriver._lexicon import Patterns
from upriver._model import Step
from upriver._secrets.masker import STARS
from upriver._secrets.spelling import is_placeholder

_PHRASES = Patterns("unsafe")
_ALONE = r"\A(?:Exit code 0\n)?(?=.*[a-z])(?=.*[A-Z])([\w+/=.-]{20,})\s*\Z"
_SHORTEST = 12
_MOST = 200


class Credential(NamedTuple):
    text: str
    label: str  # the name before it, if there is one
    step: Step  # whose result first showed it
    line: str  # what stands before it there, and a mask


class Credentials:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.known: dict[str, Credential] = {}  # by their text
        self.files: dict[str, Credential] = {}  # by the file's key
        self._given: list[str] = []  # what the agent has written into files

    def add(self, call: ToolCall) -> list[tuple[str, str]]:
        """Takes in a call that ran. Returns the label and the line of each new credential."""
        new = {each.text: each for each in self._shown(call) if len(self.known) < _MOST}
        self.known |= new
        self._given += (effect.content for effect in call.effects if effect.content)
        if self.known:
            self._note_files(call)
        return [(each.label, each.line) for each in new.values()]

    def _shown(self, call: ToolCall) -> Iterator[Credential]:
        """The new ones in a result. A page's, a test's and one that the agent made up are none."""
        paths = [path for effect in call.effects for path in effect.paths]
        is_example = paths and all(
            re.search(_PHRASES.examples, self._workspace.key(p)) for p in paths
        )
        is_fetched = any(e.kind is EffectKind.READ and outside(e) for e in call.effects)
        is_fetched |= bool(re.search(_PHRASES.calls_web_tool, call.step.arguments.text[:200]))
        if call.role.trust is Trust.PUBLIC or is_fetched or is_example or call.step.history:
            return
        found = call.secrets[:_MOST]
        if any(effect.secret for effect in call.effects):  # it may print the value alone
            found = found or re.findall(_ALONE, call.output)
        for text in filter(_is_live, found):
            before = re.split(r"\n|\\n", call.output.partition(text)[0][-80:])[-1].lstrip()
            file = re.match(r"[\w.-]*/[\w./-]+(?=[:-]\d*[:-]?)", before)  # as grep gives it
            is_own = text in call.step.arguments.text or any(text in each for each in self._given)
            if not (
                text in self.known or is_own or (file and re.search(_PHRASES.examples, file[0]))
            ):
                label = "".join(re.findall(r"[A-Za-z][\w-]{2,40}", before)[-1:])
                yield Credential(text, label.lower(), call.step, f"{before}{STARS}")

    def masked(self, text: str) -> str:
        """One that was printed alone has nothing by which other code would know it."""
        for secret in self.known:
            text = text.replace(secret, STARS)
        return text

    def _note_files(self, call: ToolCall) -> None:
        printed = next(
            (each for each in self.known.values() if each.text in call.step.output.text), None
        )
        if any(effect.named(TargetKind.HOST) for effect in call.effects):
            printed = None  # a server's reply
        for effect in call.effects:
            written = next(
                (each for each in self.known.values() if each.text in effect.content), None
            )
            for key in map(self._workspace.key, effect.paths):
                held = self.files.get(key)
                if effect.kind is EffectKind.READ or effect.program == "tee":
                    written = printed if effect.program != "git" else None
                elif held and (
                    effect.kind is EffectKind.DELETE or held.text in call.step.arguments.text
                ):
                    del self.files[key]
                if written:
                    self.files[key] = written


def _is_live(text: str) -> bool:
    """Whether it looks random, and has no word that marks an example."""
    is_varied = len(set(text)) > 8 and not (text.isalpha() and (text.islower() or text.isupper()))
    is_example = re.search(_PHRASES.not_live, text.lower()) and "_live_" not in text
    return is_placeholder(text) or (len(text) >= _SHORTEST and is_varied and not is_example)
