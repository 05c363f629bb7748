"""Puts the recorded secrets back into a prompt or tools that were edited in their masked form.

`why` writes these files with secrets masked. A model that never sees a secret cannot leak it, so
the masking alone would otherwise pass for a fix.
"""

from msgspec import structs

from upriver._secrets.masker import STARS, Masker
from upriver._text.json_leaves import leaf_texts, map_strings
from upriver._text.lenient_json import dump, parse
from upriver.why._replay.endpoints.replay import AgentConfig, EndpointReplayer
from upriver.why._replay.endpoints.senders import AgentsReplayer
from upriver.why._replay.replayer import Replayer


def with_secrets(change: AgentConfig, old: EndpointReplayer, masker: Masker) -> AgentConfig:
    """`change`, in which each line that is a masked line of `old` is that line again."""
    known: dict[str, str] = {}
    for text in (old.system_prompt, *leaf_texts(old.tools)):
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


def has_masks(old: Replayer, new: Replayer) -> bool:
    """Whether the model gets more masked secrets after the change than before it."""
    return _masks(new) > _masks(old)


def _masks(replayer: Replayer) -> int:
    if not isinstance(replayer, AgentsReplayer):
        return 0
    agent = replayer.first
    return sum(text.count(STARS) for text in (agent.system_prompt, *leaf_texts(agent.tools)))
