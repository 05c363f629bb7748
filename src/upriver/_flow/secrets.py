"""A run's secrets: which a text holds, and how to quote the run without them."""

from functools import cached_property

from upriver._flow.veil import Veil, texts_of
from upriver._masking import find_secrets
from upriver._model import Run, Step
from upriver._terminal import shorten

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
    def veil(self) -> Veil:
        """For showing much of the run."""
        return Veil(self._texts, lifted=self._shown)

    def hide(self, text: str, *about: Step) -> str:
        """A piece of evidence without secrets. `about` are the steps that it was taken from.

        Scanning a whole run takes longer than checking it, so only those of its texts are
        scanned that could make a word of this one a secret.
        """
        if self._shown:
            return text
        odd = [
            word for word in (word.strip(_PUNCTUATION) for word in text.split()) if _is_odd(word)
        ]
        if not (odd or self._with_passwords):
            return text
        self._searches += len(odd) + len(self._with_passwords)
        if self._searches > _SEARCHES:
            return self.veil(text)
        own = (content.text for step in about for content in (step.arguments, step.output))
        pieces = [
            piece for word in odd for piece in word.replace("=", '"').split('"') if _is_odd(piece)
        ]
        holding = (other for other in self._texts if any(piece in other for piece in pieces))
        return Veil({*own, *holding, *self._with_passwords})(text)

    def quote(self, text: str, *about: Step, limit: int = 120) -> str:
        return shorten(self.hide(text, *about), limit)

    @cached_property
    def _texts(self) -> set[str]:
        return texts_of(self._run)

    @cached_property
    def _with_passwords(self) -> list[str]:
        """Only a password may be a plain word."""
        return [text for text in self._texts if "assw" in text or "ASSW" in text]


def _is_odd(word: str) -> bool:
    """Neither a word of prose nor a small number."""
    return len(word) > 5 and not (word.isalpha() and word[1:].islower())
