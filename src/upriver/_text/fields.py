"""The fields of a text that is JSON, a Python literal or a YAML dump."""

import re

from upriver._text.encodings import unescape
from upriver._text.folding import fold
from upriver._text.json_leaves import leaves
from upriver._text.lenient_json import parse

_MOST_YAML = 2_000_000  # characters


def fields_of(text: str) -> list[str]:
    """Their values in order, or all of `text` if it has no structure."""
    value = parse(text)
    if isinstance(value, str):
        return _yaml_scalars(value) or [value]
    # A mapping from names to facts lists those names as surely as a list does.
    keys = map(str, value) if isinstance(value, dict) else ()
    return [*keys, *(leaf for _, leaf in leaves(value))]


def _yaml_scalars(text: str) -> list[str]:
    """The scalars of a YAML dump. Only events are read: nothing is built, no alias is followed."""
    if len(text) > _MOST_YAML or not re.match(r"(?:- )?[a-z_][\w.-]*:\s|- \S", text):
        return []
    import yaml

    scalars, depth = [], 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.ScalarEvent):
                scalars.append(event.value)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > 64:
                return []
    except (yaml.YAMLError, UnicodeError):
        return []
    # Text that only looks like YAML loses its comments and tags in the parser.
    return scalars if len(fold("".join(scalars))) >= len(fold(unescape(text))) else []
