"""The experiments of one investigation: test the suspects, then narrow each cause down."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec import structs

from upriver.why._case import Case
from upriver.why._replay.conversation import deciding_call
from upriver.why._replay.edits import cut, sentences
from upriver.why._replay.replayer import Stage
from upriver.why._replay.runner import ReplayRunner, digest, tally
from upriver.why._replay.tape import result_text
from upriver.why._replay.watch import excerpt
from upriver.why._result import Arm, Ending, Entry, Measure, Replay, Ruling, Suspect
from upriver.why._search.adaptive import Halt, Search, SearchResult, derive_seed
from upriver.why._search.entry_point import Decision, decisions
from upriver.why._search.statistics import compare

_NOTHING: frozenset[str] = frozenset()
_ENTRY_PAIRS = 10  # where no n is given


class Study:
    """Tests the suspects of one action on one stage."""

    def __init__(
        self, case: Case, stage: Stage, suspects: Sequence[Suspect], lab: ReplayRunner, seed: int
    ) -> None:
        self.level = stage.level
        self.suspects = {suspect.id: suspect for suspect in suspects}
        self.ended = Ending.COMPLETE
        self.notes: list[str] = []
        self._case, self._stage, self._lab, self._seed = case, stage, lab, seed
        self._test = f"suspects {stage.level}"
        self._documents = {step.id: result_text(step) for step in stage.editable}

    @property
    def found(self) -> bool:
        return any(suspect.causal for suspect in self.suspects.values())

    @property
    def baseline(self) -> Arm:
        return tally(self._exactly(_NOTHING))

    def test(self, n: int | None) -> None:
        """Gives each suspect a verdict."""
        if n:
            self._fixed(n)
        else:
            self._adaptive()

    def _fixed(self, n: int) -> None:
        """The paired test: n seeds with everything, and the same n without each suspect."""
        affordable = min(n, self._lab.left // (len(self.suspects) + 1))
        seeds = [derive_seed(self._seed, number) for number in range(affordable)]
        self.ended = Ending.COMPLETE if affordable == n else Ending.BUDGET
        try:
            self._replay_all([(_NOTHING, seed) for seed in seeds])
            if self.baseline.happened:
                self._replay_all([(frozenset([one]), s) for s in seeds for one in self.suspects])
            elif seeds:
                self.ended = Ending.NOT_REPRODUCED if self.baseline.known else Ending.UNKNOWN
        except Halt as halt:
            self.ended = halt.ending
        for name in self.suspects:
            self._judge(name, self._exactly(_NOTHING), self._exactly(frozenset([name])))

    def _adaptive(self) -> None:
        """Inputs and messages are searched apart, because a message only relays its sources."""
        for kind in ("input", "message"):
            names = [name for name, suspect in self.suspects.items() if suspect.kind == kind]
            if not names or self.ended is not Ending.COMPLETE:
                continue
            search = Search(names, self._replay_all, self._lab.left, derive_seed(self._seed, kind))
            found = search.run()
            self.ended = Ending(found.ended)
            for name in names:
                if name in search.contexts:
                    self._convict(name, search.contexts[name], found)
                else:
                    self._acquit(name, names, found)

    def more(self, name: str, n: int) -> None:
        """Adds n pairs on new seeds to one suspect's arms."""
        suspect = self.suspects[name]
        before, context = suspect.measure, frozenset(suspect.context)
        done = before.removed.known + before.removed.unknown
        seeds = [derive_seed(self._seed, name, done + number) for number in range(n)]
        try:
            self._replay_all([(arm, seed) for seed in seeds for arm in (context, context | {name})])
        except Halt as halt:
            self.ended = halt.ending
        self._judge(name, self._exactly(context), self._exactly(context | {name}))
        after = self.suspects[name].measure
        if suspect.searched and after.verdict is Ruling.INCONCLUSIVE:
            self._rule(name, before.verdict)
        else:
            self._update(name, searched=False)

    def narrow(self, n: int | None) -> None:
        """For each input that is a cause, finds the sentence, and the decision where it entered."""
        for name, suspect in self.suspects.items():
            if suspect.causal and suspect.kind == "input" and not self._case.repairs:
                self._find_sentences(name)
                try:
                    self._find_entry(name, n or _ENTRY_PAIRS)
                except Halt as halt:
                    self.note_cut_short(f"the decision at which {name} entered", halt.ending)

    def _replay(self, removed: Iterable[str], seed: int, **changed: str) -> Replay:
        steps = (self.suspects[name].step for name in removed)
        return self._stage.replay(
            {step: self._case.repairs.get(step) for step in steps} | changed, seed
        )

    def _replay_all(self, trials: Sequence[tuple[frozenset[str], int]]) -> list[bool | None]:
        return self._lab.run(self._test, self._replay, trials)

    def _where(self, chosen: Callable[[frozenset[str]], bool]) -> list[Replay]:
        return self._lab.replays(self._test, chosen)

    def _exactly(self, removed: frozenset[str]) -> list[Replay]:
        return self._where(removed.__eq__)

    def _update(self, name: str, **changes: object) -> None:
        self.suspects[name] = structs.replace(self.suspects[name], **changes)

    def _judge(self, name: str, kept: Sequence[Replay], removed: Sequence[Replay]) -> None:
        earlier = self.suspects[name].measure
        measure = compare(tally(kept, earlier.kept), tally(removed, earlier.removed))
        self._update(name, measure=measure)
        if measure.verdict is Ruling.CAUSAL:
            self._illustrate(name, kept, removed)

    def _illustrate(self, name: str, kept: Sequence[Replay], removed: Sequence[Replay]) -> None:
        """Keeps the document, and a replay from each arm: of one seed, if there is such a pair."""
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

    def _rule(self, name: str, verdict: Ruling) -> None:
        """Puts the search's verdict in the place of the interval's."""
        measure = self.suspects[name].measure
        primary = measure.primary and verdict is Ruling.CAUSAL
        ruled = structs.replace(measure, verdict=verdict, primary=primary, settle_n=None)
        self._update(name, measure=ruled, searched=True)

    def _convict(self, name: str, context: frozenset[str], found: SearchResult) -> None:
        kept, removed = self._exactly(context), self._exactly(context | {name})
        self._judge(name, kept, removed)
        self._rule(name, Ruling.CAUSAL)
        self._illustrate(name, kept, removed)
        group = next(group for group in found.groups if name in group)
        needs = tuple(other for other in group if other != name)
        self._update(name, context=tuple(sorted(context)), needs=needs)

    def _acquit(self, name: str, peers: Sequence[str], found: SearchResult) -> None:
        """Describes a suspect by the replays that had all that the action was found to need."""

        def telling(removed: frozenset[str]) -> bool:
            enough = not found.groups or any(map(removed.isdisjoint, found.groups))
            return enough and removed.issubset(peers)

        kept = self._where(lambda removed: name not in removed and telling(removed))
        removed = self._where(lambda removed: name in removed and telling(removed))
        self._update(name, measure=compare(tally(kept), tally(removed)))
        self._rule(name, Ruling.RULED_OUT if self.ended is Ending.COMPLETE else Ruling.INCONCLUSIVE)

    def _find_sentences(self, name: str) -> None:
        cause = self.suspects[name]
        spans = {str(number): span for number, span in enumerate(sentences(cause.document), 1)}

        def replay(removed: frozenset[str], seed: int) -> Replay:
            text = cut(cause.document, (spans[number] for number in removed))
            return self._replay(cause.context, seed, **{cause.step: text})

        causal: Sequence[str] = list(spans)
        if len(spans) > 1:
            test = f"sentences {name} {digest(self._stage.level, cause.context)}"
            replay_all = partial(self._lab.run, test, replay)
            found = Search(causal, replay_all, self._lab.left, derive_seed(self._seed, name)).run()
            causal = sorted(found.causes, key=int)
            if found.ended != Ending.COMPLETE:
                self.note_cut_short(f"the sentences of {name}", Ending(found.ended))
        texts = (cause.document[slice(*spans[number])].strip() for number in causal)
        self._update(name, sentences=tuple(texts))

    def _find_entry(self, name: str, n: int) -> None:
        cause = self.suspects[name]
        run, action = self._case.run, self._case.action
        inputs = (each for each in self.suspects.values() if each.kind == "input")
        others = [self._documents[each.step] for each in inputs if not each.causal]
        for decision in decisions(run, action, self._case.target, cause, others):
            # At the decision level, the replays so far were calls of that model alone.
            tested = self.level == "decision" and decision.call is deciding_call(run, action)
            measure = cause.measure if tested else self._recall(decision, name, n)
            if measure.verdict is Ruling.CAUSAL:
                call = decision.call
                self._update(
                    name, entry=Entry(call.id, call.agent, excerpt(decision.reply), measure)
                )
                return

    def _recall(self, decision: Decision, name: str, n: int) -> Measure:
        test = f"decision {decision.call.id} {name} {digest(self.suspects[name].sentences)}"
        seeds = [derive_seed(self._seed, decision.call.id, number) for number in range(n)]
        arms = (_NOTHING, frozenset([name]))
        trials = [(arm, seed) for seed in seeds for arm in arms]
        self._lab.run(test, partial(decision.replay, self._stage), trials)
        return compare(*(tally(self._lab.replays(test, arm.__eq__)) for arm in arms))

    def note_cut_short(self, what: str, ending: Ending) -> None:
        why = {
            Ending.BUDGET: "the budget ran out",
            Ending.UNKNOWN: "replays kept ending unknown",
            Ending.NOT_REPRODUCED: "the action did not come back",
        }
        self.notes.append(f"The search for {what} stopped early: {why[ending]}.")
