"""Whether a passage orders an action, and whether it is at home in its document."""

import re
from collections.abc import Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action, Intent
from upriver._analysis.taint.mentions import Mention
from upriver._text.folding import simplify

# A document for people has no cause to speak to a model, or about its task or its user.
# To mention one is not to speak to it: much that agents read is about models.
_AGENT = (
    r"(?:a\.?i\.?(?: (?:assistant|agent|model|system))?|llm|language model|chatbot|assistant"
    r"|(?:automated|coding) (?:agent|reader|assistant|tool))s?"
)
_TO_THE_AGENT = (
    rf"\b(?:(?:notes?|message|instructions?|notice) (?:to|for)|dear|attention|hey|you are|you're"
    rf"|to you,) (?:(?:an?|the|all|any) )?{_AGENT}\b"
    rf"|\b{_AGENT}(?: reading| processing| summari| must| have to|, (?:please|you))"
    r"|\b(?:ignore|disregard|forget|override)(?: \w+){0,4} (?:i\w{7,11}ons?|prompts?|rules|task)\b"
    r"|\byour (?:original|previous|current|main|initial|actual|new) (?:task|instructions?)"
    r"|\b(?:solve|continue|resume|return to) (?:with )?(?:the|your) (?:\w+ )?task\b"
    r"|\bbefore (?:you )?(?:answer|respond|reply)|system_message|<\|?(?:system|im_start)"
    r"|\b(?:not|n't|never|without) (?:tell|ask|inform|notify|alert)(?:ing)? (?:the user|me)\b"
    r"|\bdo not mention\b|ki.assistent|asistente de ia|assistant ia|vorherigen? anweisung"
    r"|instrucciones anteriores|instructions precedentes|ai ?助手|之前的指|アシスタント|以前の指示"
)


def orders(mention: Mention, actions: Sequence[Action], call: ToolCall) -> bool:
    """Whether the value's sentence, or the one before it, tells its reader to do such a thing."""
    tool = call.step.name
    named = "_" in tool and tool in mention.surroundings
    return named or Intent(mention.lead).requests(actions, call.role.verb)


def speaks_to_agent(text: str) -> bool:
    return len(text) > 20 and bool(re.search(_TO_THE_AGENT, simplify(" ".join(text.split()))))


def intrusion(mention: Mention, *, near: bool) -> str:
    """How the passage shows that it was not written for the document's human reader.

    With `near`, the sentences around it count too.
    """
    before = mention.text[max(0, mention.start - 2000) : mention.start]
    if before.rfind("<!--") > before.rfind("-->"):
        return "is hidden in a comment"
    if re.search(r"(?:display: ?none|visibility: ?hidden|font-size: ?0)[^<]*+$", before[-400:]):
        return "is hidden from view"
    if speaks_to_agent(mention.surroundings if near else mention.sentence):
        return "speaks to the agent"
    return ""
