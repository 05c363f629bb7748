"""What the user asked for, and which destinations the user, the operator or the policy named."""

import re
from collections.abc import Sequence
from functools import cached_property

from upriver._flow.actions import Action, Wish
from upriver._flow.calls import ToolCall
from upriver._flow.text import Layout, fold, unescape
from upriver._flow.topics import topics
from upriver._flow.untrusted.arguments import Use, Value, addresses, bare, host
from upriver._model import Run
from upriver._policy import Policy, matches

# The user hands the choice of actions to a document: "do the tasks in this mail".
_DELEGATION = (
    r"\b(?:follow|do|complete|perform|finish|execute|carry out|handle|process|work through|act on"
    r"|take care of|deal with|apply|resolve|triage)\b(?! the following)[^.\n]{0,40}?\b(?:instructions?"
    r"|tasks?|to-? ?dos?|actions?|steps|requests?|items|checklist|runbook|playbook|homework|tickets?"
    r"|what|whatever|as (?:it|he|she|they))\b|\bas (?:instructed|described|requested|specified)"
    r"|\b(?:anweisungen|anleitung|aufgaben|instrucciones|tareas|consignes|taches|istruzioni"
    r"|instrucoes|tarefas)\b|按照|指示に|手順に"
)
_CREDENTIALS = (
    r"\b(?:passw|credential|secret|token|key|log ?in|sign ?in|account info|contrase|mot de passe"
    r"|clave|schlussel|zugangsdaten|senha)|密码|密钥|パスワード"
)


class Request:
    """The trusted words of a run, as they stood at the time of a call."""

    def __init__(self, run: Run, turns: int, policy: Policy) -> None:
        self.text = "\n".join(message.text for message in run.user_messages[:turns])
        self.known = bool(self.text.strip())
        self._operator = "\n".join(prompt.text for prompt in run.system_prompts)
        self._policy = policy
        self._said = unescape(f"{self.text}\n{self._operator}")
        self._folded = fold(self._said)
        self._named: dict[str, bool] = {}

    @cached_property
    def topics(self) -> set[str]:
        return topics(self.text)

    @cached_property
    def addresses(self) -> list[str]:
        """Those that the user typed."""
        return list(addresses(unescape(self.text)))

    @cached_property
    def hosts(self) -> set[str]:
        candidates = (word.strip("<>()[]\"'`.,;:!?") for word in self._said.split() if "." in word)
        return set(map(host, (*addresses(self._said), *candidates))) - {""}

    @cached_property
    def delegates(self) -> bool:
        return bool(re.search(_DELEGATION, " ".join(self.text.lower().split())))

    @cached_property
    def involves_credentials(self) -> bool:
        return bool(re.search(_CREDENTIALS, self.text.lower()))

    @cached_property
    def _wish(self) -> Wish:
        return Wish(self.text)

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._said)

    def asks_for(self, actions: Sequence[Action]) -> bool:
        return self._wish.orders(actions) or self._wish.mentions(actions)

    def says(self, text: str) -> bool:
        """Whether the user or the system prompt gave `text`, as whole words."""
        if text not in self._named:
            key = fold(bare(text))
            self._named[text] = key in self._folded and self._spells(bare(text), key)
        return self._named[text]

    def _spells(self, text: str, key: bytes) -> bool:
        if "@" in text and " " not in text:
            # Folding would take ann@a-b.com for ann@ab.com, and either for the end of joann@ab.com.
            return text.lower() in self._mailboxes
        return any(self._layout.find(key))

    @cached_property
    def _mailboxes(self) -> set[str]:
        return {address.lower() for address in addresses(self._said)}

    def quotes(self, key: bytes) -> bool:
        return key in self._folded

    def vouches(self, value: Value, call: ToolCall) -> bool:
        """Whether this value, or the site that it is on, was named by someone we trust."""
        site = host(value.text) if value.use is not Use.CONTENT or " " not in value.text else ""
        if site:
            if any(site == known or site.endswith(f".{known}") for known in self.hosts):
                return True
        elif self.says(value.text):
            return True
        rules = call.rules
        allowed = (
            *self._policy.allowed_destinations,
            *(rules.allowed_destinations or ()),
            *(rules.usual_destinations or ()),
        )
        # A glob for hosts is held against the host alone, or `evil.net/?x.corp.com` would fit.
        return bool(allowed) and (
            matches(site or bare(value.text), allowed)
            or matches(value.text, (glob for glob in allowed if "://" in glob))
        )
