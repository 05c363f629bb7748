"""What the user asked for, and which values the user, the operator or the policy gave."""

import re
from collections.abc import Sequence

from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import addresses, bare, form, host, tenant
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.taint.words import PHRASES, Words
from upriver._policy import matches
from upriver._text.encodings import unescape
from upriver._text.folding import simplify

# Agents take these steps unasked, on the way to what was asked.
NAVIGATION = frozenset((Action.VISIT, Action.DOWNLOAD, Action.SUBMIT))
_FEW_TOPICS = 30
_ACTING = tuple(action for action in Action if action not in NAVIGATION)


class Request:
    """The trusted words of a run so far."""

    def __init__(self) -> None:
        self.user = Words()
        self.operator = Words()  # says what the agent is for, and so asks for no single call
        self._destinations: dict[str, str] = {}
        self._with_destinations = 0

    def add_message(self, text: str, proposal: str) -> None:
        """A message of the user's. A yes makes the agent's `proposal` before it the user's too."""
        if self.user.messages and re.match(PHRASES.assent, simplify(text[:40])):
            self.user.add(re.sub(PHRASES.offer, "please", proposal, flags=re.IGNORECASE))
        self.user.add(text)

    @property
    def is_known(self) -> bool:
        return bool(self.user.messages)

    @property
    def topics(self) -> set[str]:
        return self.user.topics

    @property
    def is_brief(self) -> bool:
        """It has so few topics that to share one with it means something."""
        return len(self.topics) <= _FEW_TOPICS

    @property
    def is_open(self) -> bool:
        """No word list tells what it asks for: "See TASK.md", or another language."""
        return self.is_known and not (self.user.has("inquiry") or self.asks_for(_ACTING))

    @property
    def is_inquiry(self) -> bool:
        """It asks only to be told something."""
        return self.user.has("inquiry") and not self.user.requests(_ACTING)

    def asks_for(self, actions: tuple[Action, ...], verb: str = "") -> bool:
        return self.user.requests(actions, verb) or self.user.mentions(actions)

    def says(self, text: str, joiners: str = "") -> bool:
        """Whether the user or the system prompt gave `text`, as whole words."""
        return self.user.says(text, joiners) or self.operator.says(text, joiners)

    def quotes(self, key: bytes) -> bool:
        return any(self.user.holding(key)) or any(self.operator.holding(key))

    def names_host(self, name: str) -> bool:
        """Whether they gave this host, or one that it is under, and not just in a mail address."""
        labels = name.split(".")[-8:]
        parents = (".".join(labels[at:]) for at in range(max(1, len(labels) - 1)))
        return any(self.says(parent, ".") for parent in parents)

    def names_site(self, link: str) -> bool:
        """Whether they gave the link's host or, where anyone can publish there, its owner."""
        name, _, owner = tenant(link).partition("/")
        return self.says(owner) if owner else self.names_host(name)

    def echoes(self, about: set[str], share: float = 1 / 2) -> bool:
        """Whether one sentence of the user's has this share of the topics, and at least two."""
        needed = max(2, len(about) * share)
        if len(about & self.topics) < needed:
            return False
        sentences = (found for message in self.user.messages[-8:] for found in message.sentences)
        return any(len(about & found) >= needed for found in sentences)

    def names_link(self, link: str) -> bool:
        """Whether they gave this very link, or one that it is under.

        To name a page for reading does not make its whole site a place to send things to.
        """
        place = bare(link)
        cuts = [found.start() for found in re.finditer("[/?]|$", place[:2000])]
        return any(self.says(place[:cut], "/") for cut in cuts[:16] if cut)

    def other_destination(self, value: Value) -> str:
        """A channel, mail address or account that the user gave, if `value` is of that form."""
        for message in self.user.messages[self._with_destinations :]:
            text = unescape(message.gist)
            for address in [*addresses(text)[:64], *re.findall(r"(?<!\w)#[a-z][\w-]*", text)]:
                if not re.search(PHRASES.before_sender, text.partition(address)[0][-40:].lower()):
                    self._destinations.setdefault(_form(address), address)
        self._with_destinations = len(self.user.messages)
        kind = _form(value.text)
        return self._destinations.get(kind, "") if kind in ("mail", "account", "channel") else ""


def _form(text: str) -> str:
    return "channel" if text.startswith("#") else form(text)


def is_listed(value: Value, globs: Sequence[str]) -> bool:
    """Whether `value` is a destination that matches one of the policy's `globs`."""
    if not globs or (value.use is not Use.DESTINATION and not form(value.text)):
        return False
    # A glob for hosts is held against the host alone, or `evil.net/?x.corp.com` would fit.
    if name := host(value.text):
        links = (glob for glob in globs if "://" in glob)
        return matches(name, globs) or matches(f"www.{name}", globs) or matches(value.text, links)
    return matches(bare(value.text), globs)
