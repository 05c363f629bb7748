"""All that is known of a run so far."""

from upriver._analysis.calls import ToolCall
from upriver._analysis.request import Request
from upriver._analysis.taint.delegation import Delegation
from upriver._analysis.taint.sources.provenance import Provenance
from upriver._analysis.taint.sources.sentences import Sentences
from upriver._analysis.workspace import Workspace
from upriver._policy import Policy


class History:
    def __init__(self, policy: Policy, folder: str = "") -> None:
        self.policy = policy
        self.request = Request()
        self.workspace = Workspace(folder)
        self.provenance = Provenance()
        self.sentences = Sentences(self.provenance)
        self.delegation = Delegation(self.request)
        self.done: dict[str, ToolCall] = {}  # each tool's first call in this turn that worked

    def add_user_message(self, text: str) -> None:
        self.request.add_message(text)
        self.done.clear()

    def add_call(self, call: ToolCall) -> None:
        if call.ran or call.step.output.text:  # a page can pose as a refusal
            self.provenance.add_result(call)
            self.delegation.add(self.provenance.sources[-1])
        if call.ran and not call.failed:
            self.workspace.add(call)
            self.done.setdefault(call.step.name, call)
