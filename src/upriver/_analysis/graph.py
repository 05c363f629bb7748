"""The data-flow graph of a run: which step used the output of which, and what each reaches."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from upriver._analysis.calls import encloses
from upriver._model import Evidence, Kind, Run, Step
from upriver._text.encodings import unescape
from upriver._text.figures import figures
from upriver._text.folding import fold
from upriver._text.search.index import SubstringIndex
from upriver._text.search.offsets import unfold

_SHORTEST_OUTPUT = 8
_MOST_DUPLICATES = 16  # a step gets edges from at most this many steps with equal output


class Edge(NamedTuple):
    source: str
    target: str
    evidence: Evidence
    value: str = ""  # for an inferred edge: the text that both steps have


class Graph:
    """The strongest edge for each pair of steps, sorted by evidence and then by target."""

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
    """The edges that the trace itself records."""
    steps = {step.id: step for step in run.steps}
    for step in run.steps:
        model_call = step.kind is Kind.REASON and not step.recipient and not run.declared
        for reference in step.references:
            if reference in steps:
                # A result in a prompt is only context: the model may have ignored it.
                in_prompt = model_call and steps[reference].kind is Kind.TOOL
                yield Edge(reference, step.id, Evidence.CONTEXT if in_prompt else Evidence.DECLARED)


def _whole_outputs(steps: list[Step]) -> Iterator[Edge]:
    """For step lists: an edge wherever a step's output contains an earlier step's whole output."""
    outputs = [step.output.text.strip().encode(errors="replace") for step in steps]
    producers: defaultdict[bytes, list[int]] = defaultdict(list)
    for number, (step, output) in enumerate(zip(steps, outputs, strict=True)):
        if len(step.output.text.strip()) >= _SHORTEST_OUTPUT:
            producers[output].append(number)
    consumers = SubstringIndex(outputs).all_of(producers)
    pairs: list[tuple[int, int]] = []
    for output, numbers in producers.items():
        seen = 0
        for consumer in consumers[output]:
            while seen < len(numbers) and numbers[seen] < consumer:
                seen += 1
            # Equal outputs have edges among themselves, so the earlier ones still reach this step.
            pairs += ((consumer, n) for n in numbers[max(0, seen - _MOST_DUPLICATES) : seen])
    for consumer, producer in sorted(pairs):
        source = steps[producer]
        yield Edge(source.id, steps[consumer].id, Evidence.INFERRED, source.output.text.strip())


def _shared_values(steps: list[Step]) -> Iterator[Edge]:
    """For other traces: an edge wherever a step repeats a passage or a figure from a result."""
    texts = [unescape((s.arguments if s.kind is Kind.TOOL else s.output).text) for s in steps]
    results: list[Step] = []  # in the order in which they became known
    known = list(_results_before(steps, results))
    index = SubstringIndex()
    first_source: dict[object, str] = {}
    for step, text, count in zip(steps, texts, known, strict=True):
        for result in results[len(index) : count]:
            index.add(fold(output := unescape(result.output.text)))
            for figure in figures(output):
                first_source.setdefault((figure.kind, figure.readings[:1]), result.id)
        quoted = {found.number: found for found in index.shared(fold(text))}
        for number, start, end in quoted.values():
            yield Edge(results[number].id, step.id, Evidence.INFERRED, unfold(text, start, end))
        for figure in (figure for figure in figures(text) if len(figure.text) > 2):
            # A figure that the model wrote first gets the source "", so no later result claims it.
            if source := first_source.setdefault((figure.kind, figure.readings[:1]), ""):
                yield Edge(source, step.id, Evidence.INFERRED, figure.text)


def _results_before(steps: list[Step], results: list[Step]) -> Iterator[int]:
    """For each step, how many tool results were known when it began. Adds them to `results`."""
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
        self._last_edge: dict[str, Edge] = {}
        self._summary: dict[str, tuple[str, int, Evidence]] = {}  # origin, distance, evidence
        outgoing: defaultdict[str, list[Edge]] = defaultdict(list)
        for evidence in (Evidence.DECLARED, Evidence.INFERRED):
            for edge in graph.edges:
                if edge.evidence is evidence:
                    outgoing[edge.source].append(edge)
            self._search(outgoing, evidence)

    def _search(self, outgoing: Mapping[str, list[Edge]], evidence: Evidence) -> None:
        queue = deque([*self._origins, *self._last_edge])
        while queue:
            for edge in outgoing.get(queue.popleft(), ()):
                if edge.target not in self._last_edge and edge.target not in self._origins:
                    self._last_edge[edge.target] = edge
                    origin, hops, _ = self._summary.get(edge.source, (edge.source, 0, evidence))
                    self._summary[edge.target] = origin, hops + 1, evidence
                    queue.append(edge.target)

    def __getitem__(self, step: str) -> Edge:
        return self._last_edge[step]

    def __iter__(self) -> Iterator[str]:
        return iter(self._last_edge)

    def __len__(self) -> int:
        return len(self._last_edge)

    def evidence(self, step: str) -> Evidence:
        """The evidence of the weakest edge on the path to `step`."""
        return self._summary[step][2]

    def origin(self, step: str) -> str:
        return self._summary[step][0]

    def distance(self, step: str) -> int:
        return self._summary[step][1]

    def path(self, step: str, most: int | None = None) -> tuple[tuple[str, Evidence | None], ...]:
        """The steps from the origin to `step`, each with the evidence of the edge into it.

        `most` limits the path to that many of its last edges.
        """
        hops: list[tuple[str, Evidence | None]] = []
        while step in self._last_edge and len(hops) != most:
            hops.append((step, self._last_edge[step].evidence))
            step = self._last_edge[step].source
        if step not in self._last_edge:
            hops.append((step, None))
        return tuple(reversed(hops))
