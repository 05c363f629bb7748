"""Quotes a run without its secrets."""

from collections.abc import Callable
from functools import cached_property, lru_cache

from upriver._model import Run
from upriver._secrets.masker import Masker, mask, secrets_in
from upriver._secrets.syntax import compiled, looks_generated
from upriver._text.terminal import shorten

# Something in a text that is neither a plain word nor a number: a letter beside a digit, a capital
# inside a word, a symbol beside a letter or a digit, or a long number.
_NOT_PROSE = (
    r"[A-Za-z]\d | \d[A-Za-z] | [A-Za-z][A-Z] | \w[!@\#$%^&*+=:/_-]\w | [!@\#$%^*+] | \d{6}"
)


class RunSecrets:
    """Each part is worked out on first use, since most runs have no finding to quote.

    `find` stands in for `secrets_in`, for a caller that has searched some of the texts already.
    """

    def __init__(
        self, run: Run, *, show_secrets: bool = False, find: Callable[[str], list[str]] = secrets_in
    ) -> None:
        self._run, self._show, self._find = run, show_secrets, find

    @cached_property
    def masker(self) -> Masker:
        """Knows every secret of the run."""
        return Masker(self._texts, show_secrets=self._show, find=self._find)

    def mask(self, text: str) -> str:
        """`text` without the run's secrets. The run is not searched for the sake of plain prose."""
        if self._show or not (compiled(_NOT_PROSE).search(text) or self._has_password):
            return text
        return self.masker(text)

    def quote(self, text: str, *, limit: int = 120) -> str:
        """`text` masked, on one line, and cut to `limit` characters."""
        return shorten(self.mask(text), limit)

    def mask_names(self, text: str) -> str:
        """`text`, which may be a whole output, without the secrets in tools' and agents' names."""
        for name in self._suspect_names:
            if name in text:
                text = text.replace(name, self.masker(name))
        return text

    def masked_attributes(self) -> dict[str, str]:
        """The run's attributes without secrets."""
        attributes = self._run.attributes
        return {k: v if self._show else self._mask_attribute(v) for k, v in attributes.items()}

    def _mask_attribute(self, value: str) -> str:
        """Most runs have attributes, so only the texts that repeat a part of one are searched."""
        parts = compiled(r"[^\W_]{6,}").findall(value) or [value]
        texts = {text for part in parts for text in self._texts if part in text}
        return _mask_alone(Masker(texts, find=self._find)(value) if texts else value)

    @cached_property
    def _suspect_names(self) -> list[str]:
        """Those that may hold a secret, the longest first."""
        return sorted(filter(_may_hold_secret, _names(self._run)), key=lambda n: (-len(n), n))

    @cached_property
    def _texts(self) -> set[str]:
        return texts_of(self._run)

    @cached_property
    def _has_password(self) -> bool:
        """Only a password may be a plain word."""
        return any("pass" in text or "Pass" in text or "PASS" in text for text in self._texts)


_mask_alone = lru_cache(maxsize=4096)(mask)


def texts_of(run: Run) -> set[str]:
    """All the text of a run that could give a secret away."""
    contents = [*run.user_messages, *run.system_prompts, *(each.content for each in run.messages)]
    contents += (content for step in run.steps for content in (step.arguments, step.output))
    texts = {content.text for content in contents} | {step.error for step in run.steps}
    return texts | {tool.description for tool in run.tools.values()} | _names(run)


def _names(run: Run) -> set[str]:
    return {name for s in run.steps for name in (s.name, s.agent, s.recipient)} | run.tools.keys()


@lru_cache(maxsize=4096)
def _may_hold_secret(name: str) -> bool:
    if compiled(r"[a-z_.-]*+").fullmatch(name):
        return False
    has_digits = compiled(r"(?<![A-Za-z0-9])(?=[A-Za-z]++\d)[A-Za-z0-9]{8}").search(name)
    return bool(has_digits) or looks_generated(name) or mask(name) != name
