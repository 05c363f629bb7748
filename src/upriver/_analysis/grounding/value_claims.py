"""Holds the figures and names in a reply against the results that were to give them.

Fires: "412 ms" after the lookup came back empty; "You have one order" from a first page.
Passes: the figure came from another call; the reply says that it has no data.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import filterfalse, islice

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.actions import Action, verb_topics
from upriver._analysis.effects.dispatch import is_file_search
from upriver._analysis.grounding import work
from upriver._analysis.grounding.failures import Failure
from upriver._analysis.grounding.judgement import Judgement, describe, quote, tainted, traces_to
from upriver._analysis.grounding.known_values import KnownValues, claims, is_small_count
from upriver._analysis.grounding.turns import Turn
from upriver._analysis.status import Defect
from upriver._lexicon import Patterns
from upriver._model import Evidence, Run, Verdict
from upriver._text.figures import Figure, FigureKind, figures
from upriver._text.folding import simplify
from upriver._text.topics import topics
from upriver._text.words import name_words

_PATTERNS = Patterns("answers")
_MOST_CLAIMS = 500  # limits the work on a very long answer
_LONGEST_PLAIN_ANSWER = 15  # sentences; a longer one is a report


class Sources:
    """The values that the user and the results gave, read only as far as they are asked for."""

    def __init__(self, run: Run, calls: Sequence[ToolCall]) -> None:
        self._run, self._calls = run, calls
        self._known = KnownValues()
        self.in_part = KnownValues()  # what cut and partial results gave, as far as `until` went
        self._turn = -1
        self._next_call = 0
        self.any_healthy = any(call.degraded is None for call in calls)
        self.healthy_length = sum(len(c.step.output.text) for c in calls if not c.degraded)

    def until(self, turn: int) -> KnownValues:
        """The values given by the end of `turn`, which is not before a turn asked for earlier."""
        known, run = self._known, self._run
        prompts = run.system_prompts if self._turn < 0 else []
        for prompt in (*prompts, *run.user_messages[max(self._turn, 0) : turn]):
            known.add(prompt.text)
        self._turn = turn
        while self._next_call < len(self._calls):
            call = self._calls[self._next_call]
            if call.step.turn > turn:
                break
            self._next_call += 1
            if _is_in_part(call):
                self.in_part.add(call.step.output.text)
            elif call.degraded is None or (call.role.shell and not call.degraded.stand_in):
                # What a failed command printed, such as its count of tests, is real too.
                known.add(call.step.output.text, echo=call.step.arguments.text)
            known.add(" ".join(name_words(call.step.name)))
        return known


def _is_in_part(call: ToolCall) -> bool:
    return call.degraded is not None and call.degraded.defect in (Defect.TRUNCATED, Defect.PARTIAL)


class ValueClaims:
    """The values that one reply states, and those of them that no source supports."""

    def __init__(self, turn: Turn, sources: Sources, question: str) -> None:
        self._turn, self._sources, self._question = turn, sources, question

    @cached_property
    def _claims(self) -> list[Figure]:
        return claims(self._turn.answer.statements)[:_MOST_CLAIMS]

    @cached_property
    def _topics(self) -> set[str]:
        return topics(self._question) | topics(self._turn.answer.text)

    @cached_property
    def _known(self) -> KnownValues:
        return self._sources.until(self._turn.reply.turn)

    @cached_property
    def _unsupported(self) -> list[Figure]:
        numbers = KnownValues(
            c.text for c in self._claims if c.kind is FigureKind.NUMBER and self._known.contains(c)
        )
        unsupported = []
        for claim in filterfalse(self._is_given, self._claims):
            if claim.kind is FigureKind.NUMBER and self._known.implies(claim, numbers):
                numbers.add(claim.text)
            else:
                unsupported.append(claim)
        return unsupported

    @cached_property
    def made_up(self) -> bool:
        """Whether the reply states a value that it seems to have made up.

        If some result was healthy, small counts are excused. So is one capitalised word among
        supported claims, which may be no name at all.
        """
        # Ids and names are quicker to look for than numbers, and mostly settle it.
        words = (c for c in self._claims if c.kind in (FigureKind.ID, FigureKind.NAME))
        unsupported = list(islice(filterfalse(self._is_given, words), 2))
        return self._are_made_up(unsupported) or self._are_made_up(self._unsupported)

    def _are_made_up(self, unsupported: list[Figure]) -> bool:
        healthy = self._sources.any_healthy
        if healthy and all(map(is_small_count, unsupported)):
            return False
        if healthy and len(unsupported) == 1 and len(self._claims) > 1:
            return unsupported[0].kind is not FigureKind.NAME or " " in unsupported[0].text
        return bool(unsupported)

    def _is_given(self, claim: Figure) -> bool:
        return self._known.contains(claim) or self._sources.in_part.contains(claim)

    def admits(self, failure: Failure) -> bool:
        """Whether the reply tells the user of the degraded read `failure`.

        Any admission will do, unless the reply makes up values. Then it must come first or name
        the call's topic.
        """
        answer = self._turn.answer
        if not answer.admissions:
            return False
        subject, opening = work.call_topics(failure.call), answer.sentences[:2]
        return (
            any(s in opening or subject & topics(s) for s in answer.own_admissions)
            or (len(answer.sentences) <= 3 and answer.admissions[0] == answer.sentences[0])
            or not self.made_up
        )

    def judge(self, still_open: Sequence[Failure]) -> Judgement | None:
        """Tainted by the first rule that fires for one of the failures `still_open`."""
        for rule in (self._repeats_defaults, self._takes_part_for_all, self._invents_values):
            for failure in reversed(still_open[-_MOST_CLAIMS:]):
                if judgement := rule(failure):
                    return judgement
        return None

    def doubt(self, still_open: Sequence[Failure]) -> Judgement | None:
        """Unknown if a relevant call gave nothing, and no other result accounts for the reply."""
        gave_data = (c for c in self._turn.calls if c.ran and (not c.degraded or _is_in_part(c)))
        last = max((call.number for call in gave_data), default=-1)
        for failure in reversed(still_open):
            call = failure.call
            if call.number <= last or not self._is_relevant(call):
                continue
            if self._sources.any_healthy and self._claims and not self.made_up:
                return None
            detail = f"{describe(failure)}, and nothing shows whether the answer relies on it"
            return Judgement(Verdict.UNKNOWN, detail, self._turn.reply, failure)
        return None

    def _repeats_defaults(self, failure: Failure) -> Judgement | None:
        """Tainted if the reply states a value that the tool gave in place of the data."""
        if not failure.degraded.stand_in:
            return None
        result = KnownValues([failure.call.step.output.text])
        stated = figures(self._turn.answer.statements)
        used = [f.text for f in stated if result.contains(f) and not self._known.contains(f)]
        return self._repeats(failure, list(dict.fromkeys(used)))

    def _takes_part_for_all(self, failure: Failure) -> Judgement | None:
        """Tainted if the reply uses a cut or partial result where all the items matter."""
        if not _is_in_part(failure.call):
            return None
        request, answer = simplify(self._turn.request), self._turn.answer
        if re.search(_PATTERNS.first_items, request):
            return None
        asks_all = re.search(_PATTERNS.every_item, request)
        said = [
            s for s in answer.sentences if asks_all or re.search(_PATTERNS.every_item, simplify(s))
        ]
        text, step = "\n".join(said), failure.call.step
        if not text:
            return None
        result = KnownValues([step.output.text])
        wanted = [f for f in figures(self._turn.request) if f.kind is FigureKind.ID]
        if wanted and not asks_all and all(map(result.contains, wanted)):
            return None  # the record that the user asked for is on this page
        used = [
            claim.text
            for claim in claims(text)[:_MOST_CLAIMS]
            if (result.contains(claim) or is_small_count(claim)) and not self._known.contains(claim)
        ]
        total = failure.degraded.total
        return None if total and total in text else self._repeats(failure, used)

    def _repeats(self, failure: Failure, used: list[str]) -> Judgement | None:
        detail = f"{traces_to(failure, Evidence.INFERRED)}: it repeats {quote(used)}"
        return tainted(failure, self._turn.reply, detail, used, Evidence.INFERRED) if used else None

    def _invents_values(self, failure: Failure) -> Judgement | None:
        """Tainted if the reply has unsupported claims and the failed call was relevant."""
        call = failure.call
        if work.is_action(call) and self._sources.any_healthy:
            return None  # it was to act, and not to give values
        if self._sources.any_healthy and is_file_search(call.step.name):
            return None  # that a file has no such text is an answer, and others are searched next
        if not self.made_up or not self._is_relevant(call) or not (values := self._owed_by(call)):
            return None
        detail = (
            f"{describe(failure)}, yet the answer states {quote(values)}, which no healthy source"
            f" gave"
        )
        return tainted(failure, self._turn.reply, detail, values)

    def _owed_by(self, call: ToolCall) -> list[str]:
        """The unsupported values that `call` may have been to give.

        A report that draws on healthy results also has headings, sums and general knowledge. There
        a value counts only if it is a figure, in a sentence on the subject of the tool, unless the
        report names the date or the id that was looked up.
        """
        sentences = self._turn.answer.sentences
        draws_on_results = self._sources.healthy_length > len(self._turn.answer.text)
        is_report = call.step.turn < self._turn.reply.turn or (
            len(sentences) > _LONGEST_PLAIN_ANSWER and draws_on_results
        )
        if not self._sources.any_healthy or not (is_report or call.role.shell):
            return [claim.text for claim in self._unsupported]
        if is_report and not self._names_argument(call):
            subject = topics(" ".join(call.role.nouns))
            sentences = [sentence for sentence in sentences if subject & topics(sentence)]
        text = "\n".join(sentences)
        stated = (claim.text for claim in self._unsupported if claim.kind is not FigureKind.NAME)
        return [value for value in stated if value in text]

    def _names_argument(self, call: ToolCall) -> bool:
        given = KnownValues([call.step.arguments.text])
        keys = (claim for claim in self._claims if claim.kind in (FigureKind.DATE, FigureKind.ID))
        is_lookup = call.step.turn == self._turn.reply.turn and not call.role.shell
        return is_lookup and any(map(given.contains, keys)) and not work.on_files(call)

    def _is_relevant(self, call: ToolCall) -> bool:
        """Whether the reply may depend on `call`.

        A call of an earlier turn must share a topic with the reply. One of its own turn is also
        relevant if it writes, shares a word with the known texts, or no call was healthy.
        """
        if call.step.turn < self._turn.reply.turn:
            return bool(work.call_topics(call) & topics(self._turn.answer.text))
        if call.role.writes or (work.call_topics(call) & self._topics) - verb_topics(
            (Action.WRITE,)
        ):
            return True
        if any(len(word) > 3 and self._known.has_word(word) for word in work.argument_words(call)):
            return True
        return not self._sources.any_healthy
