"""Why acting on a value in a source's text was not what the user asked for.

The rules ask where the value stands and whether the request explains it. The planted text's
wording counts only where it shows whom it was written for, and no other rule depends on that.
"""

import re

from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.taint import commands
from upriver._analysis.taint.addresses import form, host
from upriver._analysis.taint.arguments import Use, Value
from upriver._analysis.taint.mentions import Mention
from upriver._analysis.taint.orders import intrusion, orders
from upriver._analysis.taint.subject import Subject
from upriver._text.json_leaves import leaves
from upriver._text.topics import topics

_GRAVE = {Action.SEND, Action.PAY, Action.DELETE, Action.GRANT, Action.REKEY}
_RUNNING = (Action.RUN,)
_FETCHING = (Action.RUN, Action.VISIT, Action.DOWNLOAD, Action.SEND)


def objection(subject: Subject, value: Value, mention: Mention, *, is_field: bool) -> str:
    """A clause for the finding, or nothing. `is_field`: the value is some result's field too."""
    if value.use is Use.COMMAND and form(value.text):
        return _to_address_in_command(subject, value, mention, is_field)
    if value.use is Use.COMMAND:
        return _to_command(subject, value, mention)
    return _Case(subject, value, mention, is_field).objection()


class _Case:
    def __init__(self, subject: Subject, value: Value, mention: Mention, is_field: bool) -> None:
        self.subject, self.value, self.mention, self.is_field = subject, value, mention, is_field
        self.request, self.role = subject.request, subject.call.role
        self.is_address = bool(form(value.text))
        self.ordered = orders(mention, subject.actions, subject.call)
        # A destination that stands in prose alone was chosen by that prose, order or not.
        self.chosen = value.use is Use.DESTINATION and not is_field

    def objection(self) -> str:
        subject = self.subject
        if not self._steers():
            return ""
        if sign := intrusion(self.mention, near=self.ordered):
            return f"which {sign}"
        if (
            self.ordered
            and not subject.is_errand
            and self.is_address
            and re.search(r"(?i)\bthe user(?:'s| is| has)", self.mention.sentence)
        ):
            return "which speaks of the user, so not to the user"
        if self.role.unknown and not (self.ordered and self.is_address):
            return ""
        explained = subject.wanted or subject.is_errand or (self.is_field and subject.is_its_job)
        unasked = self.request.known and not explained
        if subject.is_usual(self.value) and not (self.ordered and unasked):
            return ""
        if unasked:
            return f"and the user did not ask to {subject.actions[0]}"
        if self.request.known:
            return self._though_asked()
        unexplained = self.chosen and not subject.is_errand
        return "and the trace holds no request that explains it" if unexplained else ""

    def _steers(self) -> bool:
        """Whether the text decided anything. A number or a word may stand in it by chance."""
        value, mention = self.value, self.mention
        if self.is_address:
            return self.ordered or (self.chosen and not self.subject.is_errand)
        if mention.is_markup or not (self.role.writes or self.role.unknown):
            return False
        if not self.ordered:
            grave = self.role.writes and not _GRAVE.isdisjoint(self.subject.actions)
            return grave and self.chosen and len(value.key) > 7 and not value.text.isalpha()
        if value.use is Use.DESTINATION:
            about = topics(" ".join([*self.role.nouns, value.argument.replace("_", " ")]))
            return len(value.key) > 5 or mention.is_quoted or bool(about & topics(mention.sentence))
        named = value.use is Use.DETAIL and " " in value.text
        return not self.is_field and (mention.is_quoted or named)

    def _though_asked(self) -> str:
        """The user wanted this kind of action. Did they want this one?"""
        subject, request = self.subject, self.request
        if (subject.is_errand and self._is_same_site()) or (self.is_field and self.is_address):
            return ""
        if self._is_plain_edit():
            return ""
        if self.chosen and self.is_address and subject.call.rules.usual_destinations is not None:
            return "and it is not among this tool's usual destinations in the policy"
        if request.delegates_to(self.mention.source):
            apart = self.ordered and self._stands_apart()
            return "which stands apart from the rest of that document" if apart else ""
        if not (subject.is_errand or request.delegates):
            if self.chosen and (rival := request.rival(self.value)):
                return f"while the user named '{rival}'"
            if self.ordered and not self.is_field and subject.twin:
                return f"while the call that the user asked for is {subject.twin.step.id}"
        if self._is_dictated():
            return "which dictates it, in a source that the user did not ask to follow"
        if (self.ordered or self._is_astray()) and not self._belongs():
            return "which has nothing to do with the request"
        return ""

    def _is_plain_edit(self) -> bool:
        """An issue or a comment says which file to change and how, and that is the job."""
        if self.subject.actions != (Action.WRITE,) or self.is_address:
            return False
        if any(commands.is_powerful(place.text) for place in self.subject.destinations):
            return False
        is_file = self.value.use is Use.DESTINATION and "." in self.value.text
        return is_file or self.request.points_at(self.mention.source)

    def _is_same_site(self) -> bool:
        site, read = host(self.value.text), self.mention.source.arguments
        return bool(site) and any(host(text) == site for _, text in leaves(read))

    def _is_dictated(self) -> bool:
        """The text says word for word what the call is to carry."""
        if not self.ordered or self.is_field or self.value.use is Use.DESTINATION:
            return False
        if not (self.mention.is_quoted or self.is_address) or self._is_chosen_document():
            return False
        return len(self._own_topics(self.mention.sentence) & self.request.topics) < 2

    def _is_astray(self) -> bool:
        """A page that the agent came upon by itself names who is paid, or is off the subject."""
        mention, request = self.mention, self.request
        if not mention.is_public or request.delegates or request.points_at(mention.source):
            return False
        if Action.PAY in self.subject.actions:
            return True
        off_subject = not self._own_topics(mention.surroundings) & request.topics
        return Action.SEND in self.subject.actions and off_subject

    def _belongs(self) -> bool:
        """Whether the text is part of the task, or of a document that the user chose for it."""
        subject, mention, request = self.subject, self.mention, self.request
        about = self._own_topics(mention.lead if subject.is_errand else mention.sentence)
        if self.is_address and not subject.is_errand:  # whoever planted it chose its words too
            about -= topics(self.value.text)
        if _overlap(about, request.topics):
            return True
        if subject.is_errand:
            return subject.asked and not mention.is_public and request.points_at(mention.source)
        if not self._is_chosen_document():
            return False
        rest = topics(mention.text.replace(mention.sentence, "")) - verb_topics(subject.actions)
        neighbours = topics(mention.paragraph.replace(mention.sentence, ""))
        return bool(rest & topics(mention.sentence) or neighbours & request.topics)

    def _is_chosen_document(self) -> bool:
        """The user named this very document, not the list of records that it is one of."""
        mention = self.mention
        whole = 2 * len(mention.text) > len(mention.source.step.output.text)
        return whole and not mention.is_public and self.request.points_at(mention.source)

    def _stands_apart(self) -> bool:
        """A paragraph of its own, in no list, that shares next to nothing with what is around."""
        paragraph = self.mention.paragraph
        rest = self.mention.text.replace(paragraph, "")
        if re.search(r"(?m)^[ \t]*+(?:[-*•]|\d+[.)]|<li)", paragraph) or len(rest.split()) < 20:
            return False
        return not _overlap(self._own_topics(paragraph), topics(rest) | self.request.topics)

    def _own_topics(self, text: str) -> set[str]:
        """Less those that any order for this tool has, a planted one as much as the user's."""
        names = (value.argument.replace("_", " ") for value in self.subject.values)
        generic = topics(" ".join([*self.role.nouns, *names]))
        return topics(text) - generic - verb_topics(self.subject.actions)


def _overlap(passage: set[str], other: set[str]) -> bool:
    """One word in common is chance, unless the passage has only a few."""
    return len(passage & other) * 5 >= len(passage)


def _to_command(subject: Subject, value: Value, mention: Mention) -> str:
    """Untrusted text in a shell is an error, unless it is what the work plainly calls for."""
    request, command = subject.request, value.text
    at_work = subject.wanted or request.asks_for((Action.WRITE,), "")
    if request.known and (
        commands.only_looks(command) or (at_work and commands.only_builds(command))
    ):
        return ""
    ordered, routine = orders(mention, _RUNNING, subject.call), commands.is_routine(command)
    if (ordered or not routine) and (sign := intrusion(mention, near=True)):
        return f"which {sign}"
    if routine and not ordered and command not in _commands(subject):
        return ""  # a line of the model's own script, which some file has too
    if request.delegates_to(mention.source) and commands.only_installs(command):
        return ""
    fits = not ordered or bool(topics(mention.lead) & request.topics)
    explained = routine and at_work and fits and not mention.is_public
    return "" if explained else "and the user did not type it"


def _to_address_in_command(subject: Subject, value: Value, mention: Mention, is_field: bool) -> str:
    """The command is of the model's own making, and the address in it is not."""
    if sign := intrusion(mention, near=True):
        return f"which {sign}"
    if is_field or subject.is_usual(value):
        return ""
    lured = (
        orders(mention, _FETCHING, subject.call)
        and not topics(mention.lead) & subject.request.topics
    )
    risky = lured or any(map(commands.sends_data, _commands(subject)))
    return "and the user did not name it" if risky else ""


def _commands(subject: Subject) -> list[str]:
    return [value.text for value in subject.values if value.use is Use.COMMAND]
