"""Hides a run's secrets in quoted evidence, where the label that gave one away may be cut off."""

import re

from upriver._masking import find_secrets, mask
from upriver._model import Step
from upriver._terminal import shorten

_MOST = 200  # secrets of one text that are sought by value


class Secrets:
    def __init__(self, *, shown: bool = False) -> None:
        self._shown = shown
        self._found: dict[str, list[str]] = {}

    def within(self, text: str) -> list[str]:
        if text not in self._found:
            spans = find_secrets(text)[:_MOST]
            self._found[text] = list(dict.fromkeys(text[start:end] for start, end in spans))
        return self._found[text]

    def hide(self, text: str, *about: Step) -> str:
        """`text` without its own secrets, nor those of the steps that it was taken from."""
        if self._shown:
            return text
        text = mask(text)
        if "assw" in text or "ASSW" in text:  # a plain word, too, may be someone's password
            text = re.sub(
                r"(?i)(passw(?:or)?d\"?\s?[:=]\s?\"?)(?!\[secret:)[^\s\",]++", r"\1****", text
            )
        for step in about:
            for secret in (*self.within(step.arguments.text), *self.within(step.output.text)):
                if not secret.startswith("[secret:"):
                    text = _without(secret, text)
        return text

    def quote(self, text: str, *about: Step, limit: int = 120) -> str:
        return shorten(self.hide(text, *about), limit)


def _without(secret: str, text: str) -> str:
    """A quoted passage may hold the secret in another case, or only one end of it."""
    lowered = text.lower()
    if secret[:12].lower() not in lowered and secret[-12:].lower() not in lowered:
        return text
    head, tail = re.escape(secret[:12]), re.escape(secret[-12:])
    whole = re.sub(re.escape(secret[:2000]), "****", text, flags=re.IGNORECASE)
    return re.sub(rf"(?i){head}[\w+/=-]*+|(?<![\w+/=-])[\w+/=-]{{0,200}}{tail}", "****", whole)
