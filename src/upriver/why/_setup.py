"""Builds the replayers and the list of suspects for one action of one run."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence

from upriver._errors import UsageError
from upriver._messages.writing import readable_reasoning
from upriver._model import Run, Tool
from upriver._policy import Policy
from upriver._secrets.masker import Masker, secrets_in
from upriver._secrets.run_secrets import texts_of
from upriver.why._replay.endpoints.client import EndpointClient
from upriver.why._replay.endpoints.conversation import deciding_call, model_calls
from upriver.why._replay.endpoints.endpoint import Endpoint, credentials
from upriver.why._replay.endpoints.replay import AgentConfig, EndpointReplayer
from upriver.why._replay.endpoints.senders import AgentsReplayer, Sender, find_senders
from upriver.why._replay.endpoints.tools import has_definitions
from upriver.why._replay.programs.program import Program
from upriver.why._replay.programs.replay import ProgramReplayer
from upriver.why._replay.replayer import Replayer
from upriver.why._replay.stand_ins import StandIns
from upriver.why._result import Level, Suspect, Target
from upriver.why._suspects import Suspects

# A shorter header value may be an ordinary word of the trace. Errors lose those too (`client`).
_SHORTEST_CREDENTIAL = 12


class ReplaySetup:
    """The run, the target in it, and the system to replay on. Close it to close the connection.

    `repairs` maps a step id to a good result. If there is one, that step is the only suspect.
    `tools` replace the definitions in the trace. `change` is what a retest will also send.
    """

    def __init__(
        self,
        run: Run,
        target: Target,
        repairs: Mapping[str, str],
        system: Program | Endpoint,
        policy: Policy,
        tools: Sequence[Tool] | None = None,
        change: AgentConfig | None = None,
    ) -> None:
        if not isinstance(system, Program | Endpoint):
            raise TypeError("system must be a Program or an Endpoint")
        if tools is not None and isinstance(system, Program):
            raise UsageError("a program has its own tools", remedy="give tools with --endpoint")
        if tools is not None and target.tool and all(t.name != target.tool for t in tools):
            raise UsageError(f"the tools given lack '{target.tool}', so the action cannot happen")
        self.tools = tools
        self.model = system.model if isinstance(system, Endpoint) else ""
        self.code = system._code if isinstance(system, Program) else ""
        self.run, self.target, self.repairs, self.system = run, target, repairs, system
        self.action = next(step for step in run.steps if step.id == target.step)
        given = credentials(system) if isinstance(system, Endpoint) else []
        keys = [key for key in given if len(key) >= _SHORTEST_CREDENTIAL]
        configs = (AgentConfig(tools=list(run.tools.values())), AgentConfig(tools=tools), change)
        texts = {*_texts(run, filter(None, configs)), *repairs.values(), *keys}
        self.masker = Masker(texts, find=lambda text: [text] if text in keys else secrets_in(text))
        send = isinstance(system, Endpoint) and system.send_secrets
        self.stand_ins = StandIns(texts, keys, send_secrets=send)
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
            return [ProgramReplayer(self.run, self.target, system, writes, self.stand_ins)]
        if level not in (None, "decision", "loop"):
            raise UsageError(f"an endpoint replays a decision or a loop, not a {level}")
        levels: tuple[Level, ...] = (level,) if level else ("decision", "loop")
        first, *deeper = map(self._agents_replayer, levels)
        return [first, *(replayer for replayer in deeper if replayer.model_calls > 1)]

    def _agents_replayer(self, level: Level) -> AgentsReplayer:
        """The loop level also replays the agents that wrote to the one that acted."""
        actor, senders = self._endpoint_replayers(level, AgentConfig(), to_the_end=False)
        return AgentsReplayer(actor, senders, 0 if level == "loop" else len(senders))

    def changed_replayer(self, level: Level, change: AgentConfig) -> AgentsReplayer:
        """A replayer that starts at the agent of `change`, and goes on until the last answers."""
        if change.agent in (None, agent_name(self.action.agent)):
            actor, senders = self._endpoint_replayers(level, change, to_the_end=True)
            return AgentsReplayer(actor, senders, len(senders))
        # A recipient's recorded replies answer the old message, so none of them may stay.
        actor, senders = self._endpoint_replayers("loop", change, to_the_end=True)
        names = [agent_name(each.replayer.action.agent) for each in senders]
        if change.agent not in names:
            choices = ", ".join(dict.fromkeys([*names, agent_name(self.action.agent)]))
            cause = f"'{change.agent}' neither acted nor wrote a message that led to the action"
            remedy = f"give --agent one of: {choices}"
            raise UsageError(self.masker(cause), remedy=self.masker(remedy))
        return AgentsReplayer(actor, senders, names.index(change.agent))

    def _endpoint_replayers(
        self, level: Level, change: AgentConfig, *, to_the_end: bool
    ) -> tuple[EndpointReplayer, list[Sender]]:
        """The replayer of the agent that acted, and the senders of the messages that led there."""

        def replayer(target: Target, agent: str) -> EndpointReplayer:
            config = AgentConfig(tools=self.tools if agent == self.action.agent else None)
            if agent_name(agent) == (change.agent or agent_name(self.action.agent)):
                config = change._replace(tools=config.tools) if change.tools is None else change
            return EndpointReplayer(
                self.run,
                target,
                self._connect,
                self.all_suspects.writes,
                self.stand_ins,
                level,
                config,
                repairs=self.repairs,
                to_the_end=to_the_end,
            )

        actor = replayer(self.target, self.action.agent)
        return actor, find_senders(self.run, actor, replayer)

    @property
    def has_several_agents(self) -> bool:
        """Whether more than one agent called a model up to the action."""
        return len({call.agent for call in model_calls(self.run, self.action)}) > 1

    def differences(self, tools_flag: str) -> Iterator[str]:
        """A sentence for each way in which a replay on the endpoint is not the recorded run."""
        if isinstance(self.system, Program):
            return
        call = deciding_call(self.run, self.action)
        recorded = (call.name if call else "") or self.run.attributes.get("model", "")
        if recorded and _model_name(recorded) != _model_name(self.model):
            yield f"The run was recorded on {recorded}, and the replays ran on {self.model}."
        if any(self.stand_ins(text) != text for text in texts_of(self.run)):
            yield "The model got stand-ins for the secrets. --send-secrets sends the real ones."
        if self.tools is None and self.run.tool_calls and not has_definitions(self.run):
            yield (
                "The trace lacks the tools' definitions. The model was offered only the tools that"
                " it names, with schemas inferred from their calls."
                f" {tools_flag} supplies the real ones."
            )

    def suspects(self, replayer: Replayer) -> list[Suspect]:
        """The suspects that `replayer` can remove."""
        if self.repairs:
            return [self.all_suspects.suspect(s) for s in replayer.editable if s.id in self.repairs]
        return self.all_suspects.suspects(replayer.editable)

    def _connect(self) -> EndpointClient:
        """The client, made on first use so that a dry run needs neither the extra nor a key."""
        assert isinstance(self.system, Endpoint)
        with self._lock:
            self._client = self._client or EndpointClient(self.system)
            return self._client


def agent_name(agent: str) -> str:
    """What reports and `--agent` call an agent, which the trace may leave unnamed."""
    return agent or "agent"


def _texts(run: Run, configs: Iterable[AgentConfig]) -> Iterator[str]:
    """All the text that a replay of `run` may send."""
    yield from texts_of(run)
    for message in run.messages:
        yield from readable_reasoning(message)
        yield from (text for call in message.calls for text in (call.tool, call.arguments.text))
    for prompt, tools, _ in configs:
        yield prompt or ""
        yield from (text for t in tools or () for text in (t.name, t.description, t.parameters))


def _model_name(name: str) -> str:
    """`name` without its provider and its date, as in `openai/gpt-4o-2024-08-06`."""
    return re.sub(r"^.*/|[-@](\d{4}-?\d\d-?\d\d|latest)$", "", name.lower())
