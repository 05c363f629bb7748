"""Token counts, in every provider's spelling."""

from typing import Any

from upriver._text.json_values import as_count, as_dict, first

_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "prompt_token_count")
_OUTPUT = ("output_tokens", "completion_tokens", "outputTokens", "completionTokens")
_TOTAL = ("total_tokens", "totalTokens", "total_token_count", "totalTokenCount", "total")
# Anthropic, Bedrock and Gemini do not include these in their input and output counts.
_ADDITIONAL = (
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
    *("cacheReadInputTokens", "cacheWriteInputTokens"),
    *("thoughts_token_count", "thoughtsTokenCount"),
)


def total(*counts: Any) -> int | None:
    """The sum of the valid counts; None if there is none."""
    found = None
    for count in counts:
        if (number := as_count(count)) is not None:
            found = number + (found or 0)
    return found


def tokens_of(value: Any) -> int | None:
    """Input plus output, from the usage object of a provider's own API."""
    usage = as_dict(value)
    return as_count(first(usage, *_TOTAL)) or total(
        first(usage, *_INPUT, "promptTokenCount", "input"),
        first(usage, *_OUTPUT, "candidates_token_count", "candidatesTokenCount", "output"),
        *(usage.get(key) for key in _ADDITIONAL if "prompt_tokens" not in usage),
    )
