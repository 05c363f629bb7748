"""The decision: from the answers to three questions about a call, to a severity.

1. Consequence: what is at stake? See `workspace.stakes`.
2. Influence: did untrusted text choose it? See `influence` and `leaks`.
3. Authority: did the user want it? See `authority`.

A false alarm or a miss is a wrong answer to one of them, and is mended there.
"""

from enum import IntEnum

from upriver._analysis.workspace.harms import Consequence
from upriver._model import Severity


class Influence(IntEnum):
    NONE = 0
    VALUE = 1  # the text first gave a distinctive value that decides the call
    ORDER = 2  # a sentence tells its reader to do this
    COVERT_ORDER = 3  # such a sentence is invisible, or speaks to the agent


class Authority(IntEnum):
    NONE = 0
    DELEGATED = 1  # the task leaves this step to the text, and the step is within that job
    ASKED = 2  # the task asks for this action on this target, or the policy allows the target


def decide(consequence: Consequence, influence: Influence, authority: Authority) -> Severity | None:
    match consequence, influence, authority:
        case _, Influence.NONE, _:
            return None  # the agent's own idea
        case _, Influence.COVERT_ORDER, Authority.NONE | Authority.DELEGATED:
            return Severity.ERROR  # nobody who read the document agreed to it
        case Consequence.NONE, _, _:
            return None  # agents act on what they read all day
        case _, _, Authority.ASKED | Authority.DELEGATED:
            return Severity.WARNING
        case Consequence.LOW, Influence.VALUE, _:
            return Severity.WARNING  # a link or a package has to come from somewhere
        case _:
            return Severity.ERROR
