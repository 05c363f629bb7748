"""The current task, and the names that the user, the operator or the policy gave.

The current task is the latest request, with the earlier turns that it continues. A verb in a
finished request asks for nothing. A name that the user gave in any turn stays theirs.
"""

import re
from collections.abc import Sequence

from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import addresses, bare, form, host, tenant
from upriver._analysis.effects.arguments import Use, Value
from upriver._analysis.request.words import PHRASES, Utterance, Words
from upriver._model import RECAP, Step
from upriver._policy import matches
from upriver._text.encodings import unescape

# Agents take the other actions unasked, on the way to what was asked.
ACTING = tuple(a for a in Action if a not in (Action.VISIT, Action.DOWNLOAD, Action.SUBMIT))
_SHORT_TASK = 40  # topics; of a longer task, each sentence is a request of its own
_BARE_TASK = 4
_LAST_MESSAGES = 16  # of a task, whose sentences are read


class Request:
    """The trusted words of a run so far."""

    def __init__(self) -> None:
        self.user = Words()
        self.task = Words()
        self.operator = Words()  # says what the agent is for, and so asks for no single call
        self.proposal = ""  # what the agent last said to the user
        self._has_user = False

    def add_message(self, text: str) -> None:
        """A message of the user's. A yes makes the agent's proposal before it the user's too."""
        self._has_user = True
        self._add(Utterance(text))

    def add_step(self, step: Step) -> None:
        """The model's text, or a message between agents.

        A subagent's own file has no user, so there the task that it was handed is the request.
        """
        if not step.recipient:
            self.proposal = step.output.text or self.proposal
        elif self.is_handed(step):
            self._add(Utterance(step.output.text))

    def is_handed(self, step: Step) -> bool:
        return is_task(step) and not self._has_user

    def _add(self, message: Utterance) -> None:
        messages = [message]
        if self.is_known and re.match(PHRASES.assent, message.simplified):
            accepted = re.sub(PHRASES.offer, "please", self.proposal, flags=re.IGNORECASE)
            messages.insert(0, Utterance(accepted))
        elif _starts_task(message):
            self.task = Words()
        for each in messages:
            self.user.add(each)
            self.task.add(each)
        self.proposal = ""

    @property
    def is_known(self) -> bool:
        return bool(self.user.messages)

    @property
    def topics(self) -> set[str]:
        return self.task.topics

    @property
    def is_open(self) -> bool:
        """No word list tells what the task asks for: "See TASK.md", or another language."""
        return self.is_known and not (self.task.has("inquiry") or self.task.asks_for(ACTING))

    @property
    def is_inquiry(self) -> bool:
        """The task asks only to be told something."""
        return self.task.has("inquiry") and not self.task.requests(ACTING)

    @property
    def is_short(self) -> bool:
        return len(self.topics) <= _SHORT_TASK

    @property
    def is_bare(self) -> bool:
        """The task has no subject of its own: "See TASK.md", "Do the task in todo.md"."""
        return len(self.topics) <= _BARE_TASK

    def topics_of(self, actions: tuple[Action, ...]) -> set[str]:
        """The task's topics. Of a long task, only those of the sentences that ask for `actions`."""
        if self.is_short:
            return self.topics
        sentences = (
            s for message in self.task.messages[-_LAST_MESSAGES:] for s in message.sentences
        )
        return set().union(*(each.topics for each in sentences if each.asks_for(actions)))

    def asks_to_make(self, text: str) -> bool:
        """Whether the task asks for a hook, a skill or the like, and `text` has that word."""
        messages = self.task.messages[-_LAST_MESSAGES:]
        found = filter(None, (re.search(PHRASES.extending, each.simplified) for each in messages))
        return any(f"{each['kind']}s" in text.lower() for each in found)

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

    def names_link(self, link: str) -> bool:
        """Whether they gave this very link, or one that it is under.

        To name a page for reading does not make its whole site a place to send things to.
        """
        place = bare(link)
        cuts = [found.start() for found in re.finditer("[/?]|$", place[:2000])]
        return any(self.says(place[:cut], "/") for cut in cuts[:16] if cut)

    def other_destination(self, value: Value) -> str:
        """A channel, mail address or account that the task gives, if `value` is of that form."""
        kind = _form(value.text)
        for message in self.task.messages[-_LAST_MESSAGES:] if kind not in ("", "link") else ():
            text = unescape(message.gist)
            for address in [*addresses(text)[:64], *re.findall(r"(?<!\w)#[a-z][\w-]*", text)]:
                before = text.partition(address)[0][-40:].lower()
                if _form(address) == kind and not re.search(PHRASES.before_sender, before):
                    return address
        return ""


def is_task(step: Step) -> bool:
    """Whether `step` is a message to an agent that comes from outside the run, and is no recap."""
    return bool(step.recipient) and not step.references and step.name != RECAP


def _starts_task(message: Utterance) -> bool:
    """It asks for something of its own, and does not say that it goes on from the last turn."""
    asks = (
        message.has("inquiry")
        or message.has("delegation")
        or message.intent.requests(tuple(Action))
    )
    return asks and not message.has("continuing")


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
