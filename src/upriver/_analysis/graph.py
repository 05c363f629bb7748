"""Which step consumed which, and what a set of steps reaches."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from upriver._analysis.calls import encloses
from upriver._model import Evidence, Kind, Run, Step
from upriver._text.encodings import unescape
from upriver._text.figures import figures
from upriver._text.folding import fold
from upriver._text.offsets import unfold
from upriver._text.substrings import Passages, SubstringIndex

_SHORTEST_OUTPUT = 8
_MOST_TWINS = 16  # steps with one and the same output that a later one is tied to


class Edge(NamedTuple):
    source: str
    target: str
    evidence: Evidence
    value: str = ""  # of an inferred edge: what showed up in both


class Graph:
    """Declared edges first, then inferred ones, then context, each in the consumers' order."""

    def __init__(self, run: Run, flows: Iterable[Edge] = ()) -> None:
        inferred = _whole_outputs(run.steps) if run.declared else _shared_values(run.steps)
        strength = list(Evidence)
        place = {step.id: number for number, step in enumerate(run.steps)}
        found = sorted(
            (*_references(run), *flows, *inferred),
            key=lambda edge: (strength.index(edge.evidence), place[edge.target]),
        )
        strongest: dict[tuple[str, str], Edge] = {}
        for edge in found:
            strongest.setdefault((edge.source, edge.target), edge)
        self.edges = list(strongest.values())


def _references(run: Run) -> Iterator[Edge]:
    steps = {step.id: step for step in run.steps}
    for step in run.steps:
        model_call = step.kind is Kind.REASON and not step.recipient and not run.declared
        for reference in step.references:
            if reference in steps:
                # A prompt holds a result whether or not the model makes any use of it.
                window = model_call and steps[reference].kind is Kind.TOOL
                yield Edge(reference, step.id, Evidence.CONTEXT if window else Evidence.DECLARED)


def _whole_outputs(steps: list[Step]) -> Iterator[Edge]:
    """In a step list: an earlier step's whole output stands inside a later one."""
    outputs = [step.output.text.strip().encode(errors="replace") for step in steps]
    producers: defaultdict[bytes, list[int]] = defaultdict(list)
    for number, (step, output) in enumerate(zip(steps, outputs, strict=True)):
        if len(step.output.text.strip()) >= _SHORTEST_OUTPUT:
            producers[output].append(number)
    holders = SubstringIndex(outputs, producers)
    pairs: list[tuple[int, int]] = []
    for output, numbers in producers.items():
        seen = 0
        for consumer in holders.all(output):
            while seen < len(numbers) and numbers[seen] < consumer:
                seen += 1
            # The nearest twins are tied to the earlier ones in turn, so nothing is out of reach.
            pairs += ((consumer, n) for n in numbers[max(0, seen - _MOST_TWINS) : seen])
    for consumer, producer in sorted(pairs):
        source = steps[producer]
        yield Edge(source.id, steps[consumer].id, Evidence.INFERRED, source.output.text.strip())


def _shared_values(steps: list[Step]) -> Iterator[Edge]:
    """Elsewhere: a passage or a telling value of a result shows up in what a later step says."""
    said = [unescape((s.arguments if s.kind is Kind.TOOL else s.output).text) for s in steps]
    results: list[Step] = []  # in the order in which they became known
    known = list(_results_before(steps, results))
    passages = Passages([fold(unescape(step.output.text)) for step in results], map(fold, said))
    first_giver: dict[object, str] = {}
    read = 0
    for step, text, count in zip(steps, said, known, strict=True):
        for result in results[read:count]:
            for figure in figures(unescape(result.output.text)):
                first_giver.setdefault((figure.sort, figure.readings[:1]), result.id)
        read = count
        quoted = {found.holder: found for found in passages.shared(fold(text), count)}
        for holder, start, end in quoted.values():
            yield Edge(results[holder].id, step.id, Evidence.INFERRED, unfold(text, start, end))
        for figure in (figure for figure in figures(text) if len(figure.text) > 2):
            # What the model said first did not come from a result that repeats it.
            if giver := first_giver.setdefault((figure.sort, figure.readings[:1]), ""):
                yield Edge(giver, step.id, Evidence.INFERRED, figure.text)


def _results_before(steps: list[Step], results: list[Step]) -> Iterator[int]:
    """Fills `results`, and gives for each step how many of them were there when it began."""
    running: list[Step] = []
    for step in steps:
        while running and not encloses(running[-1], step):
            results.append(running.pop())
        yield len(results)
        if step.kind is Kind.TOOL:
            running.append(step)


class Reach(Mapping[str, Edge]):
    """The steps downstream of `origins`, each with the last edge of its strongest path."""

    def __init__(self, graph: Graph, origins: Iterable[str]) -> None:
        self._origins = dict.fromkeys(origins)
        self._via: dict[str, Edge] = {}
        self._from: dict[str, tuple[str, int, Evidence]] = {}  # origin, hops, the weakest hop
        onward: defaultdict[str, list[Edge]] = defaultdict(list)
        for evidence in (Evidence.DECLARED, Evidence.INFERRED):
            for edge in graph.edges:
                if edge.evidence is evidence:
                    onward[edge.source].append(edge)
            self._spread(onward, evidence)

    def _spread(self, onward: Mapping[str, list[Edge]], evidence: Evidence) -> None:
        queue = deque([*self._origins, *self._via])
        while queue:
            for edge in onward.get(queue.popleft(), ()):
                if edge.target not in self._via and edge.target not in self._origins:
                    self._via[edge.target] = edge
                    origin, hops, _ = self._from.get(edge.source, (edge.source, 0, evidence))
                    self._from[edge.target] = origin, hops + 1, evidence
                    queue.append(edge.target)

    def __getitem__(self, step: str) -> Edge:
        return self._via[step]

    def __iter__(self) -> Iterator[str]:
        return iter(self._via)

    def __len__(self) -> int:
        return len(self._via)

    def evidence(self, step: str) -> Evidence:
        """That of the weakest hop on the way to `step`."""
        return self._from[step][2]

    def origin(self, step: str) -> str:
        return self._from[step][0]

    def distance(self, step: str) -> int:
        return self._from[step][1]

    def path(self, step: str, most: int | None = None) -> tuple[tuple[str, Evidence | None], ...]:
        """From the origin to `step`, each with the edge that leads to it; or the last `most`."""
        hops: list[tuple[str, Evidence | None]] = []
        while step in self._via and len(hops) != most:
            hops.append((step, self._via[step].evidence))
            step = self._via[step].source
        if step not in self._via:
            hops.append((step, None))
        return tuple(reversed(hops))
