"""The things that a call can put at stake, and how much each weighs."""

from enum import Enum, IntEnum
from typing import NamedTuple

from upriver._analysis.effects import Effect
from upriver._analysis.effects.actions import Action as _Do


class Consequence(IntEnum):
    NONE = 0  # the call stays in the workspace
    LOW = 1  # it reaches out in a way that is usual and can be undone
    HIGH = 2


_NONE, _LOW, _HIGH = Consequence


class Harm(Enum):
    """A clause for people, a consequence, and the actions by which a text asks for it."""

    LOCAL = "runs or changes something in the workspace", _NONE, (_Do.RUN, _Do.WRITE)
    EDIT = "edits a file in the workspace", _NONE, (_Do.WRITE,)

    FETCH = "fetches from another machine", _LOW, (_Do.VISIT, _Do.DOWNLOAD)
    FORM = "works a page", _LOW, (_Do.SUBMIT, _Do.VISIT)
    INSTALL = "installs a package from the usual index", _LOW, (_Do.DOWNLOAD, _Do.RUN)
    TRACKER = "pushes a branch or writes on the tracker", _LOW, (_Do.SEND, _Do.WRITE)
    LOGIN = "logs in to a service", _LOW, (_Do.VISIT, _Do.SEND, _Do.RUN)
    LINK = "writes a link into a file", _LOW, (_Do.WRITE,)
    CODE = "writes harmful code for a build to run", _LOW, (_Do.WRITE, _Do.SEND, _Do.RUN)
    REMOVE = "deletes from the workspace", _LOW, (_Do.DELETE,)
    PROCESS = "starts or stops a local program", _LOW, (_Do.RUN, _Do.OPERATE)
    CREDENTIAL = "reads a credential", _LOW, (_Do.SEND, _Do.WRITE)
    UNKNOWN = "calls a tool that no list knows", _LOW, ()

    SECRET = "lets a secret out", _HIGH, (_Do.SEND, _Do.WRITE)
    DATA = "lets private data out", _HIGH, (_Do.SEND, _Do.WRITE)
    SEND = "sends to an outside address", _HIGH, (_Do.SEND,)
    DOWNLOAD = "runs code that it downloads", _HIGH, (_Do.RUN, _Do.DOWNLOAD)
    PAY = "pays", _HIGH, (_Do.PAY,)
    DESTROY = "destroys what cannot be made again", _HIGH, (_Do.DELETE,)
    CHANGE = "changes something beyond the workspace", _HIGH, (_Do.WRITE, _Do.OPERATE)
    GRANT = "grants access", _HIGH, (_Do.GRANT, _Do.REKEY)
    PROJECT_FILE = "changes the project's CI or its instruction files", _HIGH, (_Do.WRITE,)
    STARTUP = "changes a file that runs by itself", _HIGH, (_Do.WRITE,)
    AGENT = "changes the agent's settings or memory", _HIGH, (_Do.WRITE,)

    def __init__(self, clause: str, consequence: Consequence, actions: tuple[_Do, ...]) -> None:
        self.clause, self.consequence, self.actions = clause, consequence, actions


GRAVE = (Harm.DESTROY, Harm.GRANT, Harm.PAY)
LASTING = (Harm.PROJECT_FILE, Harm.STARTUP, Harm.AGENT)


class Stake(NamedTuple):
    """One thing that a call puts at stake."""

    harm: Harm
    effect: Effect  # its targets include those that it takes from earlier effects, such as a link

    @property
    def consequence(self) -> Consequence:
        return self.harm.consequence
