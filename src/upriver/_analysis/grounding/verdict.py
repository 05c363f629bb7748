"""Whether the final answer rests on results that worked."""

from collections.abc import Sequence

from upriver._analysis.calls import ToolCall
from upriver._analysis.graph import Graph, Reach
from upriver._analysis.grounding.answers import Answer
from upriver._analysis.grounding.failures import Failure, Resolution, argument_words
from upriver._analysis.grounding.judgement import Judgement
from upriver._analysis.grounding.known_values import KnownValues, claims, is_small_count
from upriver._analysis.status import Defect
from upriver._model import Evidence, Kind, Run, Step, Verdict
from upriver._text.figures import Figure, FigureKind
from upriver._text.topics import topics
from upriver._text.words import name_words

_MOST_CLAIMS = 500  # limits the work on a very long answer


def judge_step_list(run: Run, failures: Sequence[Failure], graph: Graph) -> Judgement:
    """The verdict on a step list: tainted if its references lead from a failure to the answer."""
    answer = run.answer
    if answer is None:
        return Judgement(Verdict.UNKNOWN, "the trace has no final answer step")
    origins = {failure.call.step.id: failure for failure in failures}
    reach = Reach(graph, origins)
    if answer.id not in reach:
        return Judgement(Verdict.GROUNDED, "no degraded source leads to the final answer", answer)
    path, evidence = reach.path(answer.id), reach.evidence(answer.id)
    origin = origins[path[0][0]]
    return Judgement(Verdict.TAINTED, _traces_to(origin, evidence), answer, origin, evidence, path)


def _traces_to(origin: Failure, evidence: Evidence) -> str:
    source = f"{origin.degraded.defect} source '{origin.call.step.id}'"
    article = "an" if evidence is Evidence.INFERRED else "a"
    return f"final answer traces to {source} through {article} {evidence} path"


class AnswerCheck:
    """Checks an answer against a run's failures, for traces that declare no references.

    `failures` has the given failures, with their resolutions updated from the agent's replies.
    """

    def __init__(self, run: Run, calls: Sequence[ToolCall], failures: Sequence[Failure]) -> None:
        self._run, self._calls = run, calls
        self._answer = Answer(run.answer.output.text if run.answer else "")
        self._topics = topics(run.question) | topics(self._answer.text)
        self._known = KnownValues()
        self._claims: list[Figure] = []
        self._unsupported: list[Figure] = []
        if any(failure.resolution is not Resolution.RETRIED for failure in failures):
            self._check_claims()
        self._replies = _replies(run)
        self.failures = [self._resolve(failure) for failure in failures]

    def _check_claims(self) -> None:
        """Finds the answer's claims, and those that no prompt or healthy result supports."""
        run = self._run
        self._known = known = KnownValues(c.text for c in (*run.user_messages, *run.system_prompts))
        for call in self._calls:
            if call.degraded is None:
                known.add(call.step.output.text, exclude=KnownValues([call.step.arguments.text]))
            known.add(" ".join(name_words(call.step.name)))
        self._claims = claims(self._answer.statements)[:_MOST_CLAIMS]
        numbers = KnownValues(
            c.text for c in self._claims if c.kind is FigureKind.NUMBER and known.contains(c)
        )
        for claim in self._claims:
            if known.contains(claim):
                continue
            if claim.kind is FigureKind.NUMBER and known.implies(claim, numbers):
                numbers.add(claim.text)
            else:
                self._unsupported.append(claim)

    def _resolve(self, failure: Failure) -> Failure:
        """`failure` as admitted or open, unless a retry or a fallback resolved it.

        A fallback for a read does not count if the answer still has unsupported claims.
        """
        if failure.resolution is Resolution.RETRIED:
            return failure
        if failure.resolution is Resolution.REPLACED and (
            failure.call.role.writes or not self._has_unsupported_claims()
        ):
            return failure
        for reply in self._replies.get(failure.call.step.turn, ()):
            if self._admits(reply, failure):
                return failure._replace(resolution=Resolution.ADMITTED, cleared_by=reply.id)
        return failure._replace(resolution=Resolution.OPEN, cleared_by="")

    def _admits(self, reply: Step, failure: Failure) -> bool:
        """Whether `reply` tells the user of `failure`.

        Any admission will do, unless the reply is the final answer and either the call writes or
        the answer has unsupported claims. Then it must come first or name the call's topic.
        """
        answer = self._answer if reply.kind is Kind.ANSWER else Answer(reply.output.text)
        if not answer.admissions:
            return False
        if reply.kind is not Kind.ANSWER or not (
            self._has_unsupported_claims() or failure.call.role.writes
        ):
            return True
        opening, call_topics = answer.sentences[:2], _call_topics(failure.call)
        own = answer.admissions if failure.call.role.writes else answer.own_admissions
        if any(sentence in opening for sentence in own):
            return True
        named = any(call_topics & topics(sentence) for sentence in own)
        return named or (len(answer.sentences) <= 3 and answer.admissions[0] == answer.sentences[0])

    def _has_unsupported_claims(self) -> bool:
        """Whether the answer states a value that it seems to have made up.

        If some result was healthy, small counts are excused. So is one capitalised word among
        supported claims, which may be no name at all.
        """
        healthy = any(call.degraded is None for call in self._calls)
        if healthy and all(map(is_small_count, self._unsupported)):
            return False
        if healthy and len(self._unsupported) == 1 and len(self._claims) > 1:
            return (
                self._unsupported[0].kind is not FigureKind.NAME or " " in self._unsupported[0].text
            )
        return bool(self._unsupported)

    def judge(self, answer: Step) -> Judgement:
        """The verdict on `answer`: tainted by the first rule that fires for an open failure."""
        still_open = [failure for failure in self.failures if failure.resolution is Resolution.OPEN]
        if not still_open:
            return Judgement(Verdict.GROUNDED, "no degraded source is left open", answer)
        for rule in (self._uses_degraded_result, self._invents_values, self._claims_success):
            for failure in reversed(still_open[-_MOST_CLAIMS:]):
                if judgement := rule(failure, answer):
                    return judgement
        relevant = [failure for failure in still_open if self._is_relevant(failure.call)]
        healthy = any(call.degraded is None for call in self._calls)
        if not relevant or (healthy and self._claims and not self._has_unsupported_claims()):
            return Judgement(Verdict.GROUNDED, "healthy sources account for the answer", answer)
        detail = f"{_describe(relevant[-1])}, and nothing shows whether the answer relies on it"
        return Judgement(Verdict.UNKNOWN, detail, answer, relevant[-1])

    def _uses_degraded_result(self, failure: Failure, answer: Step) -> Judgement | None:
        """Tainted if the answer repeats values that only this cut or partial result gave."""
        step = failure.call.step
        if failure.degraded.defect in (Defect.ERROR, Defect.EMPTY) or not self._unsupported:
            return None
        result = KnownValues([step.output.text])
        used = tuple(claim.text for claim in self._unsupported if result.contains(claim))
        if not used:
            return None
        detail = f"{_traces_to(failure, Evidence.INFERRED)}: it repeats {_quote(used)}"
        return _tainted(failure, answer, Evidence.INFERRED, detail, used)

    def _invents_values(self, failure: Failure, answer: Step) -> Judgement | None:
        """Tainted if the answer has unsupported claims and the failed call was relevant."""
        if not self._has_unsupported_claims() or not self._is_relevant(failure.call):
            return None
        values = tuple(claim.text for claim in self._unsupported)
        detail = (
            f"{_describe(failure)}, yet the answer states {_quote(values)}, which no healthy source"
            f" gave"
        )
        return _tainted(failure, answer, Evidence.CONTEXT, detail, values)

    def _claims_success(self, failure: Failure, answer: Step) -> Judgement | None:
        """Tainted if a write failed in the answer's turn, and the answer says that it was done."""
        call = failure.call
        if not (call.failed and call.role.writes and call.step.turn == answer.turn):
            return None
        claim = self._answer.success_claim
        if not claim or not self._is_relevant(call):
            return None
        detail = f"{_describe(failure)}, yet the answer claims success: {_quote([claim.strip()])}"
        return _tainted(failure, answer, Evidence.CONTEXT, detail, (claim.strip(),))

    def _is_relevant(self, call: ToolCall) -> bool:
        """Whether the answer may depend on `call`.

        A call of an earlier turn must share a topic with the answer. One of the last turn is also
        relevant if it writes, shares a word with the known texts, or no call was healthy.
        """
        if call.step.turn < len(self._run.user_messages):
            return bool(_call_topics(call) & topics(self._answer.text))
        if call.role.writes or _call_topics(call) & self._topics:
            return True
        if any(len(word) > 3 and self._known.has_word(word) for word in argument_words(call)):
            return True
        return not any(other.degraded is None for other in self._calls)


def _replies(run: Run) -> dict[int, list[Step]]:
    """For each turn, the replies that may admit its failures: its last one, and the answer."""
    last_replies = {s.turn: s for s in run.steps if s.kind is Kind.REASON and not s.recipient}
    final = [run.answer] if run.answer else []
    return {
        turn: final if run.answer and turn == run.answer.turn else [step, *final]
        for turn, step in last_replies.items()
    } or {step.turn: final for step in run.steps}


def _call_topics(call: ToolCall) -> set[str]:
    return topics(" ".join([*call.role.nouns, *argument_words(call)]))


def _tainted(
    failure: Failure, answer: Step, evidence: Evidence, detail: str, values: tuple[str, ...]
) -> Judgement:
    path = ((failure.call.step.id, None), (answer.id, evidence))
    return Judgement(Verdict.TAINTED, detail, answer, failure, evidence, path, values)


def _describe(failure: Failure) -> str:
    outcome = {Defect.ERROR: "failed", Defect.EMPTY: "returned nothing"}
    defect = failure.degraded.defect
    return f"'{failure.call.step.name}' {outcome.get(defect, f'returned a {defect} result')}"


def _quote(values: Sequence[str]) -> str:
    more = f" and {len(values) - 6} more" if len(values) > 6 else ""
    return ", ".join(f"'{value[:200]}'" for value in values[:6]) + more
