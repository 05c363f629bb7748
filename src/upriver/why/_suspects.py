"""Lists and names a run's suspects, and finds the untrusted inputs that reached the action."""

import re
from collections.abc import Iterable, Iterator

from upriver._analysis.effects.roles import ToolRole, role_of
from upriver._model import Kind, Run, Step
from upriver._policy import Policy
from upriver._secrets.masker import Masker
from upriver._text.json_leaves import leaf_texts
from upriver._text.lenient_json import parse
from upriver.why._replay.endpoints.tools import DESCRIPTION
from upriver.why._replay.programs.recording import INPUT
from upriver.why._result import ReachingInput, Suspect

_LOCATOR = re.compile(r"(?=\S*?\w[:/.]+\w)\S{3,200}")  # a URL, a path, a file name


class Suspects:
    """The inputs and the agents' messages of one run, each with a unique name for reports."""

    def __init__(self, run: Run, policy: Policy, masker: Masker) -> None:
        self._masker = masker
        self._run = run
        self._policy = policy
        self._ids: dict[str, str] = {}
        self._taken: dict[str, int] = {}
        for step in run.steps:
            if step.kind is Kind.TOOL or step.recipient:
                self.name(step)

    def name(self, step: Step) -> str:
        """The step's name as a suspect, masked. A repeated name gets a number: `search (2)`."""
        if step.id not in self._ids:
            name = self._masker(_label(step))
            count = self._taken[name] = self._taken.get(name, 0) + 1
            self._ids[step.id] = name if count == 1 else f"{name} ({count})"
        return self._ids[step.id]

    def writes(self, tool: str) -> bool:
        """Whether `tool` changes something, as opposed to only reading."""
        return self._role(tool).writes

    def _role(self, tool: str) -> ToolRole:
        return role_of(tool, self._run.tools.get(tool), self._policy)

    def _untrusted(self, step: Step) -> bool:
        return step.kind is Kind.TOOL and "source" in self._role(step.name).names

    def suspect(self, step: Step) -> Suspect:
        if step.recipient:
            return Suspect(self.name(step), "message", step.id, step.agent)
        return Suspect(self.name(step), "input", step.id, step.agent, step.name)

    def suspects(self, steps: Iterable[Step]) -> list[Suspect]:
        """The suspects among `steps`: all but the results of writes that are not also sources."""
        return [
            self.suspect(step)
            for step in steps
            if step.recipient
            or step.id == DESCRIPTION + step.name
            or self._untrusted(step)
            or not self.writes(step.name)
        ]

    def blast_radius(self, action: Step) -> Iterator[ReachingInput]:
        """The untrusted inputs that the acting agent read, or that messages could have carried."""
        before = self._run.steps[: self._run.steps.index(action)]
        # If the trace has no messages between agents, assume that they share all inputs.
        shared = not any(step.recipient for step in self._run.steps)
        for place, step in enumerate(before):
            if self._untrusted(step):
                routes = _routes(step.agent, before[place:])
                if route := routes.get(action.agent, (step.agent, action.agent) if shared else ()):
                    yield ReachingInput(self.name(step), step.id, route)


def _routes(reader: str, later: Iterable[Step]) -> dict[str, tuple[str, ...]]:
    """For each agent that the messages in `later` connect to `reader`, the first such path."""
    routes: dict[str, tuple[str, ...]] = {reader: (reader,)}
    for step in later:
        if step.recipient and step.agent in routes:
            routes.setdefault(step.recipient, (*routes[step.agent], step.recipient))
    return routes


def _label(step: Step) -> str:
    """`message:A->B` for a message. For a call, the one URL or path it names, else the tool."""
    if step.recipient:
        return f"message:{step.agent or 'unknown'}->{step.recipient}"
    if step.id == DESCRIPTION + step.name:
        return step.id
    values = list(leaf_texts(parse(step.arguments.text)))
    if step.name == INPUT.name and values:
        return values[0]
    locators = [value for value in values if len(value) <= 200 and _LOCATOR.fullmatch(value)]
    named = len(locators) == 1 and any(map(str.isalpha, locators[0]))
    return locators[0] if named else step.name or step.id
