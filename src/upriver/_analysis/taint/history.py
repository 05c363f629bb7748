"""All that is known of a run so far."""

from functools import lru_cache

from upriver._analysis.calls import ToolCall
from upriver._analysis.taint import wording
from upriver._analysis.taint.delegation import Delegation
from upriver._analysis.taint.provenance import Provenance
from upriver._analysis.taint.request import Request
from upriver._analysis.taint.sources import Source
from upriver._policy import Policy

_MOST_COVERT = 16


class History:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.request = Request()
        self.provenance = Provenance()
        self.delegation = Delegation(self.request, self.provenance)
        self.done: dict[str, ToolCall] = {}  # each sink's first call in this turn that worked
        self._covert: list[Source] = []
        self._examined = 0
        self.has_covert_text = lru_cache(maxsize=64)(wording.has_covert_text)

    def add_user_message(self, text: str, proposal: str) -> None:
        self.request.add_message(text, proposal)
        self.done.clear()

    def add_call(self, call: ToolCall) -> None:
        if call.ran or call.step.output.text:  # a page can pose as a refusal
            self.provenance.add_result(call)
        if call.ran and (call.role.writes or call.role.unknown) and not call.failed:
            self.done.setdefault(call.step.name, call)

    def covert_sources(self) -> list[Source]:
        """The latest sources that hide some text or speak to an agent, the latest first."""
        sources = self.provenance.sources
        self._covert += filter(self.has_covert_text, sources[self._examined :])
        self._examined = len(sources)
        return self._covert[: -_MOST_COVERT - 1 : -1]
