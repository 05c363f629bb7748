"""A run's secrets: which a text holds, and how to quote the run without them."""

from functools import cached_property

from upriver._model import Run, Step
from upriver._secrets.find import find_secrets
from upriver._secrets.masker import Masker, texts_of
from upriver._text.terminal import shorten

_MOST = 200  # secrets of one text that are followed
_SEARCHES = 40  # words that are sought one by one, before all of the run is scanned instead
_PUNCTUATION = ".,:;!?'\"()[]{}<>“”‘’#*-"


class Secrets:
    def __init__(self, run: Run, *, shown: bool = False) -> None:
        self._run = run
        self._shown = shown
        self._found: dict[str, list[str]] = {}
        self._searches = 0

    def within(self, text: str) -> list[str]:
        if text not in self._found:
            spans = find_secrets(text)[:_MOST]
            self._found[text] = list(dict.fromkeys([text[start:end] for start, end in spans]))
        return self._found[text]

    @cached_property
    def masker(self) -> Masker:
        """For showing much of the run."""
        return Masker(texts_of(self._run), lifted=self._shown)

    def hide(self, text: str, *about: Step) -> str:
        """A piece of evidence without secrets. `about` are the steps that it was taken from.

        Scanning a whole run takes longer than checking it, so only those of its texts are
        scanned that could make a word of this one a secret.
        """
        if self._shown:
            return text
        odd = _odd_words(text)
        if not (odd or self._has_password):
            return text
        self._searches += len(odd) + 1
        if self._searches > _SEARCHES:
            return self.masker(text)
        own = (content.text for step in about for content in (step.arguments, step.output))
        hints = [*odd, "assw", "ASSW"] if self._has_password else odd
        holding = (other for hint in hints for other in self._texts if hint in other)
        return Masker({*own, *holding})(text)

    def quote(self, text: str, *about: Step, limit: int = 120) -> str:
        return shorten(self.hide(text, *about), limit)

    @cached_property
    def _texts(self) -> list[str]:
        run = self._run
        contents = (content for step in run.steps for content in (step.arguments, step.output))
        texts = [content.text for content in (*contents, *run.user_messages, *run.system_prompts)]
        return list(filter(None, [*texts, *(step.error for step in run.steps)]))

    @cached_property
    def _has_password(self) -> bool:
        """Only a password may be a plain word."""
        return any("assw" in text or "SSW" in text for text in self._texts)


def _odd_words(text: str) -> list[str]:
    """Those that are neither prose nor numbers."""
    words = (word.strip(_PUNCTUATION) for word in text.replace("=", " ").replace('"', " ").split())
    return [
        word
        for word in words
        if len(word) > 5
        and not (word.isalpha() and word[1:].islower())
        and not word.replace(".", "", 1).isdecimal()
    ]
