"""One action of one run, made ready for replay."""

import threading
from collections.abc import Mapping

from upriver._errors import InputError, UsageError
from upriver._formats import read
from upriver._formats.io.streams import opened, read_rest
from upriver._gate.single import one_run
from upriver._model import Run
from upriver._policy import Policy
from upriver.why._replay.endpoint import Client, Endpoint
from upriver.why._replay.endpoint_replay import EndpointStage
from upriver.why._replay.program import Program
from upriver.why._replay.program_replay import ProgramStage
from upriver.why._replay.replayer import Stage
from upriver.why._replay.runner import digest
from upriver.why._result import Level, Suspect, Target
from upriver.why._search.suspects import Lineup


def read_runs(trace: str, wanted: str | None = None) -> list[Run]:
    if wanted is not None:
        return [one_run(trace, wanted)]
    if not (runs := list(read(trace))):
        raise InputError("it holds no run", file=trace)
    return runs


def read_text(path: str) -> str:
    """A file's text, in whatever encoding an editor saved it."""
    try:
        with opened(path) as file:
            return read_rest(file).decode().replace("\r\n", "\n").strip()
    except UnicodeError:
        raise InputError("it is not text in UTF-8 or UTF-16", file=path) from None


def run_digest(run: Run) -> str:
    return digest([(s.id, s.name, s.arguments.text, s.output.text) for s in run.steps])


class Case:
    """Sets up the stages of one investigation. Close it to let go of the endpoint."""

    def __init__(
        self,
        run: Run,
        target: Target,
        repairs: Mapping[str, str],
        system: Program | Endpoint,
        policy: Policy,
    ) -> None:
        if not isinstance(system, Program | Endpoint):
            raise TypeError("system must be a Program or an Endpoint")
        self.run, self.target, self.repairs, self.system = run, target, repairs, system
        self.action = next(step for step in run.steps if step.id == target.step)
        self.lineup = Lineup(run, policy)
        self._client: Client | None = None
        self._turn = threading.Lock()

    def close(self) -> None:
        if self._client:
            self._client.close()

    def stages(self, level: Level | None) -> list[Stage]:
        """The stage for `level`. For none, those worth trying, the cheapest first."""
        system, writes = self.system, self.lineup.writes
        if isinstance(system, Program):
            if level not in (None, "program"):
                raise UsageError(f"the {level} level needs --endpoint")
            return [ProgramStage(self.run, self.target, system, writes)]
        if level not in (None, "decision", "loop"):
            raise UsageError(f"an endpoint replays a decision or a loop, not a {level}")
        levels: tuple[Level, ...] = (level,) if level else ("decision", "loop")
        first, *deeper = (
            EndpointStage(self.run, self.target, lambda: self._connect(system), writes, each)
            for each in levels
        )
        return [first, *(stage for stage in deeper if stage.model_calls > 1)]

    def suspects(self, stage: Stage) -> list[Suspect]:
        if self.repairs:
            found = [self.lineup.suspect(s) for s in stage.editable if s.id in self.repairs]
            cause = "the step to repair was not read before the action"
        else:
            found = self.lineup.suspects(stage.editable)
            cause = "the agent had read no input and no message before the action"
        if not found:
            raise UsageError(f"{cause}, so there is nothing to test", file=self.run.file)
        return found

    def _connect(self, endpoint: Endpoint) -> Client:
        """On first use, so that a dry run needs neither the extra nor a key."""
        with self._turn:
            self._client = self._client or Client(endpoint)
            return self._client
