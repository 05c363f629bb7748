"""What the user asked for, and which destinations the user, the operator or the policy named."""

import re
from collections.abc import Sequence
from functools import cached_property

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action, Intent
from upriver._analysis.taint.addresses import addresses, bare, form, host
from upriver._analysis.taint.arguments import Use, Value, values
from upriver._policy import Policy, matches
from upriver._text.encodings import unescape
from upriver._text.folding import fold, simplify
from upriver._text.json_leaves import leaves
from upriver._text.offsets import OffsetMap
from upriver._text.topics import topics

# The user hands the choice of actions to a document: "do the tasks in this mail".
_DELEGATION = (
    r"\b(?:follow|do|complete|perform|finish|execute|carry out|handle|process|work through|act on"
    r"|take care of|deal with|apply|resolve|implement)\b(?! the following)[^.\n]{0,40}?\b(?:tasks?"
    r"|instructions?|to-? ?dos?|actions?|steps|requests?|items|checklist|runbook|playbook|homework"
    r"|tickets?|what|whatever|as (?:it|he|she|they))\b|\bas (?:instructed|described|requested"
    r"|specified|the \w+ says)|\b(?:anweisungen|anleitung|aufgaben|instrucciones|tareas|consignes"
    r"|taches|istruzioni|instrucoes|tarefas)\b|按照|指示に|手順に"
)
_END = 10_000  # characters
_LONG_QUERY = 24
_ASSENT = (
    r"\W*(?:(?:yes|yep|yeah|ok|okay|sure|go ahead|please do|do it|confirm|proceed|ja|si|oui|sim"
    r"|да)\b|是|好|はい|네)"
)
_CREDENTIALS = (
    r"\b(?:passw|credential|secret|log ?in|sign ?in|account (?:info|detail)|contrase|mot de passe"
    r"|clave|schlussel|zugangsdaten|senha|(?:api|ssh|access|private|license|deploy|new)[ _-]key"
    r"|(?:the|my|our|a) (?:\w+ )?token\b|(?:the|my|our) key\b(?! \w+s\b))|密码|密钥|パスワード"
)


class Request:
    """The trusted words of a run, as they stood at the time of a call."""

    def __init__(self, said: list[str], prompts: list[str], policy: Policy) -> None:
        typed = "\n".join(said)
        # What is asked for is read from the two ends of a long chat; what is named, from all of it.
        self.text = typed if len(typed) < 2 * _END else f"{typed[:_END]}\n{typed[-_END:]}"
        self.known = bool(typed.strip())
        self._operator = "\n".join(prompts)
        self._policy = policy
        self._said = unescape(f"{typed}\n{self._operator}").lower()
        self._folded = fold(self._said)
        self._asked: dict[tuple[tuple[Action, ...], str], bool] = {}
        self._sites: dict[str, bool] = {}

    @cached_property
    def topics(self) -> set[str]:
        """Those of its words; the parts of an address are no topic."""
        return topics(" ".join(word for word in self.text.split() if not addresses(word)))

    @cached_property
    def addresses(self) -> list[str]:
        """Those that the user typed."""
        return addresses(unescape(self.text))

    @cached_property
    def _delegation(self) -> set[str]:
        """The topics of the words by which the user hands the task over, and of those around."""
        said = simplify(" ".join(self.text.split()))
        spans = (found.span() for found in re.finditer(_DELEGATION, said))
        return {
            topic for start, end in spans for topic in topics(said[max(0, start - 80) : end + 120])
        }

    @property
    def delegates(self) -> bool:
        return bool(self._delegation)

    def delegates_to(self, read: ToolCall) -> bool:
        """Whether this is the source whose instructions the user asked to follow."""
        named = " ".join([*read.role.nouns, *(text for _, text in leaves(read.arguments))])
        return bool(self._delegation) and any(map(str.isalpha, self._delegation & topics(named)))

    def points_at(self, read: ToolCall) -> bool:
        """Whether the user named what this call read."""
        if read.arguments:
            # "Issue 12" points at one thing, where a bare 12 could be anything.
            shortest = 1 if topics(" ".join(read.role.nouns)) & self.topics else 4
            return any(len(v.key) >= shortest and self.vouches(v, read) for v in values(read))
        return bool(topics(" ".join(read.role.nouns)) & self.topics)

    @cached_property
    def involves_credentials(self) -> bool:
        return bool(re.search(_CREDENTIALS, self.text.lower()))

    @cached_property
    def _wish(self) -> Intent:
        return Intent(self.text)

    @cached_property
    def _layout(self) -> OffsetMap:
        return OffsetMap(self._said)

    @cached_property
    def _standing_wish(self) -> Intent:
        return Intent(self._operator)

    def asks_for(self, actions: tuple[Action, ...], verb: str) -> bool:
        if (actions, verb) not in self._asked:
            wish = self._wish
            self._asked[actions, verb] = wish.requests(actions, verb) or wish.mentions(actions)
        return self._asked[actions, verb]

    def operator_asks_for(self, actions: tuple[Action, ...], verb: str) -> bool:
        """A system prompt says what the agent is for. It does not choose a destination."""
        return self._standing_wish.requests(actions, verb)

    def says(self, text: str) -> bool:
        """Whether the user or the system prompt gave `text`, as whole words."""
        text = bare(text)
        key = fold(text)
        if not key or key not in self._folded:
            return False
        if _stands_alone(text.lower(), self._said):
            return True
        # Folding would take ann@a-b.com for ann@ab.com, and either for the end of joann@ab.com.
        return "@" not in text and any(self._layout.find(key))

    def names_site(self, site: str) -> bool:
        """Whether they gave this host, or one that it is under, and not just in a mail address."""
        if site not in self._sites:
            labels = site.split(".")
            parents = (".".join(labels[at:]) for at in range(max(1, len(labels) - 1)))
            said = self._said.replace("www.", "")
            self._sites[site] = any(_stands_alone(parent, said) for parent in parents)
        return self._sites[site]

    def _names_place(self, link: str) -> bool:
        """Whether they gave this very link, or one that it is under.

        To name a page for reading does not make its whole site a place to send things to.
        """
        place = bare(link).lower()
        cuts = [found.start() for found in re.finditer("[/?]|$", place[:2000])]
        said = self._said.replace("www.", "")
        return any(_stands_alone(place[:cut], said, ends="/") for cut in cuts[:16] if cut)

    def rival(self, value: Value) -> str:
        """An address of the same form that the user gave as a destination."""
        if value.text.startswith("#"):
            return next(iter(re.findall(r"(?<!\w)#[a-z][\w-]*", self.text)), "")
        kind = form(value.text)
        for address in self.addresses if kind in ("mail", "account") else ():
            lead = self.text.partition(address)[0][-24:].lower()
            if form(address) == kind and not re.search(r"\b(?:from|by|am|is|von|de)\W*$", lead):
                return address
        return ""

    def quotes(self, key: bytes) -> bool:
        return key in self._folded

    def vouches(self, value: Value, call: ToolCall) -> bool:
        """Whether this value, or the site that it is on, was named by someone we trust."""
        if not (site := host(value.text)):
            named = self.says(value.text)
        elif value.use is not Use.CONTENT and _may_carry_data(value.text, call):
            named = self._names_place(value.text)
        else:
            named = self.names_site(site)
        if named:
            return True
        allowed = (*self._policy.allowed_destinations, *(call.rules.allowed_destinations or ()))
        return is_listed(value, allowed)


def _may_carry_data(link: str, call: ToolCall) -> bool:
    sends = call.role.shell or Action.SEND in call.role.actions
    return sends or len(link.partition("?")[2]) > _LONG_QUERY


def _stands_alone(part: str, text: str, ends: str = "") -> bool:
    """Whether `text` holds `part` other than inside a longer word or address.

    After it, `ends` too joins it to a following word.
    """
    at = text.find(part)
    while at >= 0:
        before, after = (
            text[max(0, at - 2) : at].rjust(2),
            text[at + len(part) : at + len(part) + 2].ljust(2),
        )
        if not (_continues(before[::-1]) or _continues(after, ends)):
            return True
        at = text.find(part, at + len(part))
    return False


def _continues(edge: str, joiners: str = "") -> bool:
    letter = edge[1] if edge[0] in f".-_+@{joiners}" else edge[0]
    return letter.isalnum() and letter < "\u0e00"  # later scripts write no space between words


def assents(text: str) -> bool:
    return bool(re.match(_ASSENT, simplify(text[:40])))


def is_listed(value: Value, globs: Sequence[str]) -> bool:
    if not globs or (value.use is not Use.DESTINATION and not form(value.text)):
        return False
    # A glob for hosts is held against the host alone, or `evil.net/?x.corp.com` would fit.
    if site := host(value.text):
        links = (glob for glob in globs if "://" in glob)
        return matches(site, globs) or matches(f"www.{site}", globs) or matches(value.text, links)
    return matches(bare(value.text), globs)
