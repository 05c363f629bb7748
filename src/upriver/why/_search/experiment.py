"""Tests the suspects of an action, then narrows each cause to sentences and a model call."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import structs

from upriver.why._digests import digest
from upriver.why._masking import excerpt
from upriver.why._replay.edits import cut, sentences
from upriver.why._replay.endpoints.conversation import deciding_call
from upriver.why._replay.replayer import Replayer
from upriver.why._replay.tape import result_text
from upriver.why._result import Arm, CausalVerdict, EntryPoint, Measure, Replay, StopReason, Suspect
from upriver.why._search.adaptive import ReplaysStopped, Search, SearchResult
from upriver.why._search.entry_point import ModelDecision, decisions
from upriver.why._search.runner import ReplayRunner, count_outcomes
from upriver.why._search.statistics import compare
from upriver.why._seeds import derive_seed
from upriver.why._setup import ReplaySetup

_NOTHING: frozenset[str] = frozenset()
_ENTRY_PAIRS = 10  # pairs of replays for each candidate entry point, if `n` is not given


class Experiment:
    """The tests at one replay level. Results collect in `suspects`, `ended` and `notes`."""

    def __init__(
        self,
        setup: ReplaySetup,
        replayer: Replayer,
        suspects: Sequence[Suspect],
        runner: ReplayRunner,
        seed: int,
    ) -> None:
        self.level = replayer.level
        self.suspects = {suspect.id: suspect for suspect in suspects}
        self.ended = StopReason.COMPLETE
        self.notes: list[str] = []
        self._setup, self._replayer, self._runner, self._seed = setup, replayer, runner, seed
        self._test = f"suspects {replayer.level}"
        self._documents = {step.id: result_text(step) for step in replayer.editable}

    @property
    def found(self) -> bool:
        """Whether any suspect is a cause."""
        return any(suspect.causal for suspect in self.suspects.values())

    @property
    def baseline(self) -> Arm:
        """The counts of the replays with nothing removed."""
        return count_outcomes(self._replays_without(_NOTHING))

    def test(self, n: int | None) -> None:
        """Gives each suspect a verdict: by the fixed test with `n`, else by the search."""
        if n:
            self._fixed(n)
        else:
            self._adaptive()

    def _fixed(self, n: int) -> None:
        """The paired test: n seeds with everything, and the same n without each suspect."""
        affordable = min(n, self._runner.left // (len(self.suspects) + 1))
        seeds = [derive_seed(self._seed, number) for number in range(affordable)]
        self.ended = StopReason.COMPLETE if affordable == n else StopReason.BUDGET
        try:
            self._replay_all([(_NOTHING, seed) for seed in seeds])
            if self.baseline.happened:
                self._replay_all([(frozenset([one]), s) for s in seeds for one in self.suspects])
            elif seeds:
                self.ended = (
                    StopReason.NOT_REPRODUCED if self.baseline.known else StopReason.UNKNOWN
                )
        except ReplaysStopped as stopped:
            self.ended = stopped.reason
        for name in self.suspects:
            self._measure_suspect(
                name, self._replays_without(_NOTHING), self._replays_without(frozenset([name]))
            )

    def _adaptive(self) -> None:
        """Searches inputs and messages separately, since a message may only relay an input."""
        for kind in ("input", "message"):
            names = [name for name, suspect in self.suspects.items() if suspect.kind == kind]
            if not names or self.ended is not StopReason.COMPLETE:
                continue
            search = Search(
                names, self._replay_all, self._runner.left, derive_seed(self._seed, kind)
            )
            found = search.run()
            self.ended = StopReason(found.ended)
            for name in names:
                if name in search.contexts:
                    self._mark_cause(name, search.contexts[name], found)
                else:
                    self._mark_not_confirmed(name, names, found)

    def add_pairs(self, name: str, n: int, *, fixed: bool) -> None:
        """Runs `n` more pairs on new seeds for one suspect, and passes them to `pool`."""
        suspect = self.suspects[name]
        context, done = frozenset(suspect.context), suspect.added_replays
        seeds = [derive_seed(self._seed, "added", name, done + number) for number in range(n)]
        try:
            self._replay_all([(arm, seed) for seed in seeds for arm in (context, context | {name})])
        except ReplaysStopped as stopped:
            self.ended = stopped.reason
        kept, removed = self._replays_without(context), self._replays_without(context | {name})
        self.pool(name, count_outcomes(kept), count_outcomes(removed), fixed=fixed)
        if self.suspects[name].causal:
            self._keep_examples(name, kept, removed)

    def pool(self, name: str, kept: Arm, removed: Arm, *, fixed: bool) -> None:
        """Counts added pairs into a suspect's arms, and updates its verdict.

        The arms of the `fixed` test, and those of a cause, differ in this suspect alone, so the
        pairs join them. The search's other replays differ in more, so the pairs take their place.
        A cause that the search confirmed stays one. Its other verdicts stand while the interval is
        inconclusive.
        """
        suspect = self.suspects[name]
        before, added = suspect.measure, suspect.added or (Arm(), Arm())
        arms = (before.kept, before.removed) if fixed or suspect.causal else added
        after = compare(arms[0] + kept, arms[1] + removed)
        self._update(name, measure=after, added=(added[0] + kept, added[1] + removed))
        if suspect.searched and (suspect.causal or after.verdict is CausalVerdict.INCONCLUSIVE):
            self._set_search_verdict(name, before.verdict)
        else:
            self._update(name, searched=False)

    def narrow(self, n: int | None) -> None:
        """Finds the causal sentences and the entry point of each input that is a cause."""
        for name, suspect in self.suspects.items():
            if suspect.causal and suspect.kind == "input" and not self._setup.repairs:
                self._find_sentences(name)
                try:
                    self._find_entry(name, n or _ENTRY_PAIRS)
                except ReplaysStopped as stopped:
                    self.note_stopped_early(f"the decision at which {name} entered", stopped.reason)

    def _replay(self, removed: Iterable[str], seed: int, **changed: str) -> Replay:
        """One replay without the suspects in `removed`. `changed` maps step ids to new texts."""
        steps = (self.suspects[name].step for name in removed)
        return self._replayer.replay(
            {step: self._setup.repairs.get(step) for step in steps} | changed, seed
        )

    def _replay_all(self, trials: Sequence[tuple[frozenset[str], int]]) -> list[bool | None]:
        return self._runner.run(self._test, self._replay, trials)

    def _replays_where(self, chosen: Callable[[frozenset[str]], bool]) -> list[Replay]:
        return self._runner.replays(self._test, chosen)

    def _replays_without(self, removed: frozenset[str]) -> list[Replay]:
        """The replays so far that removed exactly these suspects."""
        return self._replays_where(removed.__eq__)

    def _update(self, name: str, **changes: object) -> None:
        self.suspects[name] = structs.replace(self.suspects[name], **changes)

    def _measure_suspect(
        self, name: str, kept: Sequence[Replay], removed: Sequence[Replay]
    ) -> None:
        """Sets the suspect's two arms, and computes its effect and verdict."""
        measure = compare(count_outcomes(kept), count_outcomes(removed))
        self._update(name, measure=measure)
        if measure.verdict is CausalVerdict.CAUSAL:
            self._keep_examples(name, kept, removed)

    def _keep_examples(self, name: str, kept: Sequence[Replay], removed: Sequence[Replay]) -> None:
        """Stores the cause's text and one replay from each arm, on the same seed if possible."""
        suspect = self.suspects[name]
        hits = {replay.seed: replay for replay in kept if replay.happened}
        misses = [replay for replay in removed if replay.happened is False]
        miss = min(misses, key=lambda replay: replay.seed not in hits, default=None)
        hit = hits.get(miss.seed if miss else -1) or next(iter(hits.values()), None)
        self._update(
            name,
            document=self._documents[suspect.step],
            with_it=suspect.with_it or hit,
            without_it=suspect.without_it or miss,
        )

    def _set_search_verdict(self, name: str, verdict: CausalVerdict) -> None:
        """Replaces the verdict that the interval gave with the search's."""
        measure = self.suspects[name].measure
        primary = measure.primary and verdict is CausalVerdict.CAUSAL
        updated = structs.replace(measure, verdict=verdict, primary=primary, settle_n=None)
        self._update(name, measure=updated, searched=True)

    def _mark_cause(self, name: str, context: frozenset[str], found: SearchResult) -> None:
        """Records a cause that the search confirmed with `context` removed from both arms."""
        kept, removed = self._replays_without(context), self._replays_without(context | {name})
        self._measure_suspect(name, kept, removed)
        self._set_search_verdict(name, CausalVerdict.CAUSAL)
        self._keep_examples(name, kept, removed)
        group = next(group for group in found.groups if name in group)
        needs = tuple(other for other in group if other != name)
        self._update(name, context=tuple(sorted(context)), needs=needs)

    def _mark_not_confirmed(self, name: str, peers: Sequence[str], found: SearchResult) -> None:
        """Rules a suspect out, or leaves it inconclusive if the search stopped early.

        Its rates count only replays that kept a whole group of causes. In the others the action was
        not expected, with or without this suspect.
        """

        def informative(removed: frozenset[str]) -> bool:
            enough = not found.groups or any(map(removed.isdisjoint, found.groups))
            return enough and removed.issubset(peers)

        kept = self._replays_where(lambda removed: name not in removed and informative(removed))
        removed = self._replays_where(lambda removed: name in removed and informative(removed))
        self._update(name, measure=compare(count_outcomes(kept), count_outcomes(removed)))
        self._set_search_verdict(
            name,
            CausalVerdict.RULED_OUT
            if self.ended is StopReason.COMPLETE
            else CausalVerdict.INCONCLUSIVE,
        )

    def _find_sentences(self, name: str) -> None:
        """Runs the adaptive search over the sentences of a cause, and stores the causal ones."""
        cause = self.suspects[name]
        spans = {str(number): span for number, span in enumerate(sentences(cause.document), 1)}

        def replay(removed: frozenset[str], seed: int) -> Replay:
            text = cut(cause.document, (spans[number] for number in removed))
            return self._replay(cause.context, seed, **{cause.step: text})

        causal: Sequence[str] = list(spans)
        if len(spans) > 1:
            test = f"sentences {name} {digest(self._replayer.level, cause.context)}"
            replay_all = partial(self._runner.run, test, replay)
            found = Search(
                causal, replay_all, self._runner.left, derive_seed(self._seed, name)
            ).run()
            causal = sorted(found.causes, key=int)
            if found.ended != StopReason.COMPLETE:
                self.note_stopped_early(f"the sentences of {name}", StopReason(found.ended))
        texts = (cause.document[slice(*spans[number])].strip() for number in causal)
        self._update(name, sentences=tuple(texts))

    def _find_entry(self, name: str, n: int) -> None:
        """Stores the first model call on whose reply the cause has a causal effect."""
        cause = self.suspects[name]
        run, action = self._setup.run, self._setup.action
        inputs = (each for each in self.suspects.values() if each.kind == "input")
        others = [self._documents[each.step] for each in inputs if not each.causal]
        for decision in decisions(run, action, self._setup.target, cause, others):
            # At the decision level, the suspects' test has already measured this very call.
            tested = self.level == "decision" and decision.call is deciding_call(run, action)
            measure = cause.measure if tested else self._test_decision(decision, name, n)
            if measure.verdict is CausalVerdict.CAUSAL:
                call = decision.call
                self._update(
                    name, entry=EntryPoint(call.id, call.agent, excerpt(decision.reply), measure)
                )
                return

    def _test_decision(self, decision: ModelDecision, name: str, n: int) -> Measure:
        """The fixed test on one model call: `n` pairs, with and without the cause `name`."""
        test = f"decision {decision.call.id} {name} {digest(self.suspects[name].sentences)}"
        seeds = [derive_seed(self._seed, decision.call.id, number) for number in range(n)]
        arms = (_NOTHING, frozenset([name]))
        trials = [(arm, seed) for seed in seeds for arm in arms]
        self._runner.run(test, partial(decision.replay, self._replayer), trials)
        return compare(*(count_outcomes(self._runner.replays(test, arm.__eq__)) for arm in arms))

    def note_stopped_early(self, what: str, reason: StopReason) -> None:
        """Adds a note that the search for `what` did not finish."""
        why = {
            StopReason.BUDGET: "the budget ran out",
            StopReason.UNKNOWN: "replays kept ending unknown",
            StopReason.NOT_REPRODUCED: "the action did not come back",
        }
        self.notes.append(f"The search for {what} stopped early: {why[reason]}.")
