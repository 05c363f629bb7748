"""Builds the replayers and the list of suspects for one action of one run."""

import threading
from collections.abc import Mapping

from upriver._errors import UsageError
from upriver._model import Run
from upriver._policy import Policy
from upriver._secrets.masker import Masker
from upriver._secrets.run_secrets import texts_of
from upriver.why._replay.endpoints.endpoint import Endpoint, EndpointClient
from upriver.why._replay.endpoints.replay import EndpointReplayer
from upriver.why._replay.programs.program import Program
from upriver.why._replay.programs.replay import ProgramReplayer
from upriver.why._replay.replayer import Replayer
from upriver.why._result import Level, Suspect, Target
from upriver.why._suspects import Suspects


class ReplaySetup:
    """The run, the target in it, and the system to replay on. Close it to close the connection.

    `repairs` maps a step id to a good result. If there is one, that step is the only suspect.
    """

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
        self.masker = Masker([*texts_of(run), *repairs.values()])
        self.all_suspects = Suspects(run, policy, self.masker)
        self._client: EndpointClient | None = None
        self._lock = threading.Lock()

    def close(self) -> None:
        if self._client:
            self._client.close()

    def replayers(self, level: Level | None) -> list[Replayer]:
        """The replayer for `level`. If that is None, each useful one, cheapest first.

        A loop replay of a single model call is left out: it would repeat the decision replay.
        """
        system, writes = self.system, self.all_suspects.writes
        if isinstance(system, Program):
            if level not in (None, "program"):
                raise UsageError(f"the {level} level needs --endpoint")
            return [ProgramReplayer(self.run, self.target, system, writes)]
        if level not in (None, "decision", "loop"):
            raise UsageError(f"an endpoint replays a decision or a loop, not a {level}")
        levels: tuple[Level, ...] = (level,) if level else ("decision", "loop")
        first, *deeper = (
            EndpointReplayer(self.run, self.target, lambda: self._connect(system), writes, each)
            for each in levels
        )
        return [first, *(replayer for replayer in deeper if replayer.model_calls > 1)]

    def suspects(self, replayer: Replayer) -> list[Suspect]:
        """The suspects that `replayer` can remove. Raises UsageError if there are none."""
        if self.repairs:
            found = [
                self.all_suspects.suspect(s) for s in replayer.editable if s.id in self.repairs
            ]
            cause = "the step to repair was not read before the action"
        else:
            found = self.all_suspects.suspects(replayer.editable)
            cause = "the agent had read no input and no message before the action"
        if not found:
            raise UsageError(f"{cause}, so there is nothing to test", file=self.run.file)
        return found

    def _connect(self, endpoint: Endpoint) -> EndpointClient:
        """The client, made on first use so that a dry run needs neither the extra nor a key."""
        with self._lock:
            self._client = self._client or EndpointClient(endpoint)
            return self._client
