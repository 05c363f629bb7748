"""Completes an edited prompt or tools: finds whose they are, and puts their secrets back.

`why` writes these files with secrets masked. A model that never sees a secret cannot leak it, so
the masking alone would otherwise pass for a fix. So would one agent's prompt in another's place.
"""

from msgspec import structs

from upriver._secrets.masker import STARS, Masker
from upriver._text.json_leaves import leaf_texts, map_strings
from upriver._text.lenient_json import dump, parse
from upriver.why._replay.edits import sentences
from upriver.why._replay.endpoints.conversation import model_calls, prompt_of
from upriver.why._replay.endpoints.replay import AgentConfig, EndpointReplayer
from upriver.why._replay.endpoints.senders import AgentsReplayer
from upriver.why._replay.endpoints.tools import offered_tools
from upriver.why._replay.replayer import Replayer
from upriver.why._setup import ReplaySetup, agent_name


def edited_agent(change: AgentConfig, setup: ReplaySetup) -> str:
    """The agent of whose sentences and tools `change` keeps most. In a tie, the one that acted."""
    run, new = setup.run, _sentences(change.system_prompt or "")
    names = {tool.name for tool in change.tools or ()}
    kept = {setup.action.agent: 0}
    for agent, call in {call.agent: call for call in model_calls(run, setup.action)}.items():
        prompt = "\n".join(m.content.text for m in prompt_of(run, call) if m.role == "system")
        tools = {tool["name"] for tool in offered_tools(run, agent)}
        kept[agent] = len(new & _sentences(prompt)) + len(names & tools)
    return agent_name(max(kept, key=kept.__getitem__))


def _sentences(text: str) -> set[str]:
    return {text[start:end] for start, end in sentences(text)}


def with_secrets(change: AgentConfig, old: EndpointReplayer, masker: Masker) -> AgentConfig:
    """`change`, in which each line that is a masked line of `old` is that line again."""
    known: dict[str, str] = {}
    for text in _texts(old):
        masked, plain = masker(text).split("\n"), text.split("\n")
        # A secret of several lines is masked in one, and then only the whole text is known.
        known |= zip(masked, plain, strict=True) if len(masked) == len(plain) else ()
        known[masker(text)] = text

    def restored(text: str) -> str:
        return known.get(text) or "\n".join(known.get(line, line) for line in text.split("\n"))

    tools = change.tools and [
        structs.replace(
            tool,
            description=restored(tool.description),
            parameters=tool.parameters and dump(map_strings(parse(tool.parameters), restored)),
        )
        for tool in change.tools
    ]
    return AgentConfig(change.system_prompt and restored(change.system_prompt), tools, change.agent)


def has_masks(old: Replayer, new: Replayer, masker: Masker) -> bool:
    """Whether the recorded prompt or tools hold a secret, and the new ones gained a mask."""
    if not (isinstance(old, AgentsReplayer) and isinstance(new, AgentsReplayer)):
        return False
    was, now = ("\n".join(_texts(each.first)) for each in (old, new))
    return masker(was) != was and now.count(STARS) > was.count(STARS)


def _texts(agent: EndpointReplayer) -> list[str]:
    return [agent.system_prompt, *leaf_texts(agent.tools)]
