"""A message as it was read from any provider's shape, before it is added to a run."""

from enum import StrEnum
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from upriver._model import EMPTY, Call, Capture, Content
from upriver._text.json_values import Json, as_dict, objects
from upriver._text.lenient_json import dump

MessageRole = Literal["system", "user", "assistant", "tool"]


class Origin(StrEnum):
    """Where a message in the user's role came from. Only the user's own words authorise a call."""

    USER = "user"  # as far as the format says; the builder still looks at the text
    HARNESS = "harness"  # the agent's program wrote it, as it writes a system prompt
    RECAP = "recap"  # a summary of the conversation so far
    AGENT = "agent"  # another agent's prompt or report, or a task's notification; see `call_id`
    PASTED = "pasted"  # a file, a document or an output that no call asked for; see `name`


class ChatMessage(Struct, gc=False):
    role: MessageRole
    content: Content = EMPTY
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # the call that this answers, or that started the agent or task it is from
    name: str = ""  # the speaker, or the tool that gave this result or pasted text
    failed: bool = False
    finish: str = ""
    tokens: int | None = None
    line: int = 0
    place: str = ""  # as in `Step`
    agent: str = ""  # in a transcript, the subagent whose conversation this belongs to
    origin: Origin = Origin.USER
    refused: bool = False  # of a result: a permission rule, a hook or the user stopped the call
    time: int | None = None  # nanoseconds since the epoch
    model: str = ""  # of a reply
    unread: tuple[str, ...] = ()  # the types of its parts that were not understood
    reasoning: tuple[str, ...] = ()  # as in `Message`
    completed: bool = False  # the provider ran the tool, and says that it worked


_FINISH_REASONS = {
    spelling: reason
    for reason, spellings in {
        "stop": "stop endturn stopsequence complete completed eos eostoken finished",
        "tool_call": "toolcall toolcalls tooluse functioncall",
        "length": "length maxtokens maxoutputtokens maxcompletiontokens modellength tokenlimit "
        "modelcontextwindowexceeded",
        "content_filter": "contentfilter contentfiltered safety refusal recitation blocklist "
        "prohibitedcontent guardrailintervened spii",
        "error": "error failed malformedfunctioncall",
    }.items()
    for spelling in spellings.split()
}


# For each type of reasoning block, the field without which its provider does not take it back.
_PROOFS = {"thinking": "signature", "redacted_thinking": "data", "reasoning": "encrypted_content"}


def finish_reason(value: object) -> str:
    """One of the reasons that `Step.finish` lists, from any provider's spelling of it."""
    last = value[-1] if type(value) is list and value else value
    return _normalised(last[:80]) if type(last) is str else ""


@lru_cache(maxsize=64)
def _normalised(reason: str) -> str:
    letters = "".join(filter(str.isalpha, reason.lower()))
    return _FINISH_REASONS.get(letters.removeprefix("finishreason"), "")


def reasoning_of(message: Json) -> tuple[str, ...]:
    """The reasoning in a reply, or in a Responses item, that its provider wants to get back.

    That is Anthropic's signed blocks, OpenAI's encrypted items, `reasoning_content`, and the
    `phase` that tells a remark on the way from the final answer.
    """
    blocks = [message, *objects(message.get("content"))]
    kept = [block for block in blocks if block.get(_PROOFS.get(str(block.get("type")), ""))]
    for holder in (message, as_dict(message.get("additional_kwargs"))):
        if type(text := holder.get("reasoning_content")) is str:
            kept.append({"type": "reasoning_content", "text": text})
    if message.get("phase") in ("commentary", "final_answer"):
        kept.append({"type": "phase", "phase": message["phase"]})
    return tuple(map(dump, kept))


def joined(pieces: list[Content]) -> Content:
    """The parts of one message as one text. If some are missing, the text is marked as cut."""
    if not pieces:
        return EMPTY
    text = "\n".join(piece.text for piece in pieces if piece.text)
    if all(piece.whole for piece in pieces):
        return Content(text)
    return Content(text, Capture.CUT if text else Capture.ABSENT)


def extend(messages: list[ChatMessage], more: list[ChatMessage]) -> None:
    """Appends `more` to `messages`. Consecutive assistant messages are joined into one reply."""
    for message in more:
        last = messages[-1] if messages else None
        if (
            last is None
            or message.role != "assistant"
            or last.role != "assistant"
            or _is_full(last)
        ):
            messages.append(message)
            continue
        last.content = joined([last.content, message.content])
        last.calls += message.calls
        last.unread += message.unread
        last.reasoning += message.reasoning
        last.finish = message.finish or last.finish
        last.tokens = message.tokens or last.tokens


def _is_full(message: ChatMessage) -> bool:
    """Whether to stop joining. Each join copies the message, so no limit would be quadratic."""
    return len(message.calls) >= 128 or len(message.content.text) >= 32_768
