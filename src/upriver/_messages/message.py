"""A message as a reader finds it, before it has a place in a run."""

from functools import lru_cache
from typing import Literal

from msgspec import Struct

from upriver._model import EMPTY, Call, Capture, Content

Role = Literal["system", "user", "assistant", "tool"]


class ChatMessage(Struct, gc=False):
    role: Role
    content: Content = EMPTY
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    name: str = ""  # the speaker, or the tool that gave this result
    failed: bool = False
    finish: str = ""
    tokens: int | None = None
    line: int = 0
    agent: str = ""  # in a transcript, the sub-agent whose conversation this belongs to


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


def finish_reason(value: object) -> str:
    """One of the reasons that `Step.finish` lists, from any provider's spelling of it."""
    last = value[-1] if type(value) is list and value else value
    return _normalised(last[:80]) if type(last) is str else ""


@lru_cache(maxsize=64)
def _normalised(reason: str) -> str:
    letters = "".join(filter(str.isalpha, reason.lower()))
    return _FINISH_REASONS.get(letters.removeprefix("finishreason"), "")


def joined(pieces: list[Content]) -> Content:
    """The pieces of one message. With some of them missing, the rest counts as cut."""
    if not pieces:
        return EMPTY
    text = "\n".join(piece.text for piece in pieces if piece.text)
    if all(piece.whole for piece in pieces):
        return Content(text)
    return Content(text, Capture.CUT if text else Capture.ABSENT)


def extend(messages: list[ChatMessage], more: list[ChatMessage]) -> None:
    """Appends `more`, joining the pieces in which one reply of the model was written."""
    for said in more:
        last = messages[-1] if messages else None
        if last is None or said.role != "assistant" or last.role != "assistant" or _is_full(last):
            messages.append(said)
            continue
        last.content = joined([last.content, said.content])
        last.calls += said.calls
        last.finish = said.finish or last.finish
        last.tokens = said.tokens or last.tokens


def _is_full(said: ChatMessage) -> bool:
    """Each join copies the message, so there has to be an end to it."""
    return len(said.calls) >= 128 or len(said.content.text) >= 32_768
