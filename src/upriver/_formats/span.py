"""A span and a trace, in one form for all containers."""

from typing import Any

from msgspec import Raw, Struct

from upriver._model import Status
from upriver._otlp.values import key_values
from upriver._text.json_values import Json, as_dict, as_list
from upriver._text.lenient_json import decode, structured


class SpanEvent(Struct, gc=False):
    """A span's event, or a log record that names the span."""

    name: str
    attributes: Json
    time: int | None = None


class Span(Struct, gc=False):
    trace: str
    id: str
    parent: str = ""
    name: str = ""
    start: int | None = None
    end: int | None = None
    attributes: Json = {}  # a `Raw` value is a string that is not decoded yet
    events: list[SpanEvent] = []
    status: Status = Status.UNSET
    message: str = ""
    dropped: int = 0  # attributes and events that the tracer's limits threw away
    scope: str = ""  # the instrumentation that wrote it
    line: int = 1
    partial: bool = False  # an update or a log record, to be merged into its span
    resource: Json | None = None  # what is said of its process, or of its whole trace

    def get(self, *keys: str) -> Any:
        """The value of the first of these attributes that the span has."""
        attributes = self.attributes
        for key in keys:
            if key in attributes and (value := attributes[key]) is not None:
                return decode(value) if type(value) is Raw else value
        return None

    def text(self, *keys: str) -> str:
        """The first of these attributes that is a string."""
        attributes = self.attributes
        for key in keys:
            if key in attributes:
                value = attributes[key]
                if type(value := decode(value) if type(value) is Raw else value) is str:
                    return value
        return ""

    def lazy(self, *keys: str) -> Any:
        """As `get`, but a string may come back undecoded. Pass it to `decoded` to use it."""
        for key in keys:
            if (value := self.attributes.get(key)) is not None:
                return value
        return None

    def rows(self, prefix: str) -> list[Any]:
        """The list that was flattened into the attributes `PREFIX.0.field`, `PREFIX.1.field`..."""
        tree: Json = {}
        start = prefix + "."
        for key, value in self.attributes.items():
            if key.startswith(start):
                *path, leaf = key[len(start) :].split(".", _MAX_PATH)
                node = tree
                for name in path:
                    if type(node.get(name)) is not dict:
                        node[name] = {}
                    node = node[name]
                node.setdefault(leaf, decoded(value))
        return as_list(
            _index_maps_to_lists({key: row for key, row in tree.items() if _is_index(key)})
        )

    def add_missing(self, attributes: Json) -> None:
        """Adds those of `attributes` that the span does not have yet."""
        for key, value in attributes.items():
            self.attributes.setdefault(key, value)

    def merge(self, other: "Span") -> None:
        """Adds another record of the same span: a duplicate, an update or a log record."""
        self.add_missing(other.attributes)
        if other.partial or not self.events:
            self.events += other.events
        self.parent, self.name = self.parent or other.parent, self.name or other.name
        self.resource = self.resource or other.resource
        self.start, self.end = self.start or other.start, self.end or other.end
        if other.status is Status.ERROR or self.status is Status.UNSET:
            self.status, self.message = other.status, other.message


class Trace(Struct):
    """The spans that share a trace id."""

    id: str
    file: str
    container: str
    spans: list[Span] = []
    gaps: list[str] = []
    on_last_page: bool = False  # its file has the last page of a paged reply


_MAX_PATH = 16


def _is_index(key: str) -> bool:
    return key.isdecimal() and len(key) < 10


def _index_maps_to_lists(node: Any) -> Any:
    """`node`, with each object whose keys are all numbers turned into a list."""
    if type(node) is not dict:
        return node
    if node and all(map(_is_index, node)):
        return [_index_maps_to_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _index_maps_to_lists(value) for key, value in node.items()}


def decoded(value: Any) -> Any:
    """An attribute's value, decoded if it is still raw JSON."""
    return decode(value) if type(value) is Raw else value


def attributes_of(value: Any) -> Json:
    """A flat map of attributes, from OTLP's list of pairs, a nested map, or the JSON of either."""
    value = structured(value)
    return key_values(value) if type(value) is list else _flattened(value)


def _flattened(value: Any, prefix: str = "") -> Json:
    """Attributes that a backend stored as nested objects, under their dotted names."""
    flat: Json = {}
    for key, item in as_dict(value).items():
        name = prefix + key
        if item is None:
            continue
        flat[name] = item
        if name.endswith(("input", "output")) and "value" in as_dict(item):
            del flat[name]
        if type(item) is dict and not name.endswith(_STRUCTURED):
            flat |= _flattened(item, name + ".")
        elif type(item) is list and name.endswith(_FLATTENED_LISTS):
            flat |= _flattened({str(n): row for n, row in enumerate(item)}, name + ".")
    return flat


_STRUCTURED = ("metadata", ".arguments", ".result", ".args", ".value", ".parameters", "json_schema")
_FLATTENED_LISTS = (
    *("input_messages", "output_messages", "llm.tools", ".tool_calls", ".contents"),
    *("retrieval.documents", "gen_ai.prompt", "gen_ai.completion"),
)


def status_of(code: Any) -> Status:
    """The status that a code stands for, whether it is OTLP's number or a name."""
    name = str(code).lower()
    if name == "2" or name.endswith("error"):
        return Status.ERROR
    return Status.OK if name == "1" or name.endswith(("ok", "success")) else Status.UNSET
