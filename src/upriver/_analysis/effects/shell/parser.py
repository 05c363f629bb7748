"""Turns tree-sitter's syntax tree of a command line into a `Script`."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice

import tree_sitter_bash
from msgspec.structs import replace
from tree_sitter import Language, Node, Parser

from upriver._analysis.effects.shell.model import Command, Redirect, Script, resolve
from upriver._analysis.effects.shell.words import PADDING, Words, text_of
from upriver._analysis.effects.shell.wrappers import find_actions, inline_script, unwrap

MOST_BYTES = 200_000  # parsed for one command line, with the scripts in it
MOST_COMMANDS = 1000
MOST_PIPES = 2000  # the grammar takes quadratic time on a long pipeline
MOST_MARKS = 1000  # `@` and `?` in one word, on which it takes quadratic time too
MOST_STEPS = 20_000  # statements and words, with loops unrolled
MOST_LEVELS = 32  # of nesting
MOST_SUBSTITUTION = 4000  # characters; a longer one in a here-document cannot be parsed

_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_SIMPLE = ("command", "declaration_command", "unset_command")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments")
_WORDS = ("word", "string", "concatenation", "simple_expansion", "expansion")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
# Valid shell that the grammar rejects, each with a spelling that has the same effects.
_RESPELLINGS = (
    (r"(<<-? ?['\"]?\w++['\"]?)( ++[\d&]?>[>&]? ?[^\s|;&]++)(?= *+[|&])", r"\2 \1"),
    (r"(<<-? ?['\"]?\w++['\"]?) *+;", r"\1 &&"),
    (r"(?<=[\d ])<>", ">"),
)


class _LimitError(Exception):
    """The command line passed one of the limits."""


def parse(text: str) -> Script:
    reader = _Reader()
    try:
        reader.read(text)
    except (_LimitError, RecursionError):
        return Script(tuple(reader.commands), complete=False, is_past_limit=True)
    return Script(tuple(reader.commands), reader.complete)


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _has_many_marks(word: str) -> bool:
    return len(word) > MOST_MARKS and word.count("@") + word.count("?") > MOST_MARKS


def _tree(text: str) -> Node:
    # The grammar ends a here-document at any line that starts with its delimiter, as `EOF = 1`
    # does. The shell ends it only at a line that holds nothing else.
    if "<<" in text and (names := sorted(set(re.findall(r"<<-? *+['\"]?([A-Za-z_]\w*)", text)))):
        name = f"(?:{'|'.join(names[:32])})"
        text = re.sub(rf"(?m)^(?=[ \t]*+{name})(?!\t*+{name}(?:\r?$|\)))", PADDING, text)
    return Parser(_bash()).parse(text.encode(errors="replace")).root_node


class _Reader:
    """Walks the tree in the order of execution, as if every branch were taken once."""

    def __init__(self) -> None:
        self.commands: list[Command] = []
        self.complete = True
        self._known: dict[str, str] = {}
        self._directory = ""
        self._operator = ";"
        self._outer = Command()  # what the commands being read inherit from the one around them
        self._level = 0
        self._bytes = 0
        self._steps = 0

    def read(self, text: str) -> None:
        self._bytes += len(text)
        if self._bytes > MOST_BYTES or text.count("|") > MOST_PIPES:
            raise _LimitError
        if len(text) > MOST_MARKS and any(map(_has_many_marks, text.split())):
            raise _LimitError
        root = _tree(text)
        if root.has_error:
            given = text
            for pattern, spelling in _RESPELLINGS:
                text = re.sub(pattern, spelling, text)
            root = root if text == given else _tree(text)
            self.complete = self.complete and not root.has_error
        self._visit(root)

    def _visit(self, node: Node, redirects: Sequence[Node] = ()) -> None:
        """Reads a statement. The grammar hangs `redirects` on a whole list or pipeline."""
        self._level += 1
        self._steps += 1
        if self._level > MOST_LEVELS or self._steps > MOST_STEPS:
            raise _LimitError
        kind = node.type
        if kind in _SIMPLE or kind in _ASSIGNMENTS:
            self._simple(node, redirects)
        elif kind == "redirected_statement":
            body = node.child_by_field_name("body")
            own = [*(child for child in node.named_children if child != body), *redirects]
            if body:
                self._visit(body, own)
            else:
                self._simple(None, own)
        elif kind in ("list", "pipeline", "negated_command"):
            self._sequence(_flattened(node), redirects)
        else:
            self._compound(node)
            if redirects:
                self._operator = "&&"
                self._simple(None, redirects)
        self._level -= 1

    def _sequence(self, nodes: Sequence[Node], redirects: Sequence[Node] = ()) -> None:
        for node in nodes:
            if not node.is_named:
                self._operator = _OPERATORS.get(node.type, self._operator)
            elif node.type != "comment":
                self._visit(node, redirects if node is nodes[-1] else ())

    def _compound(self, node: Node) -> None:
        kind = node.type
        if kind in _SUBSTITUTIONS or kind == "function_definition":
            self._nested(node)
        elif kind in _WORDS:
            self._words().value(node)
        elif kind == "file_redirect":  # as in `$(<file)`
            self._simple(None, [node])
        elif kind == "test_command":
            words = self._words()
            arguments = tuple(words.value(child) for child in node.named_children)
            self._add(Command("test", arguments, text_of(node)))
        elif kind == "for_statement":
            self._loop(node)
        else:
            directory = self._directory
            self._sequence(node.children)
            self._directory = directory if kind == "subshell" else self._directory

    def _loop(self, node: Node) -> None:
        """Reads the body once for each value, so that `rm $f` names its files."""
        words = self._words()
        listed = node.children_by_field_name("value")
        values = [field for child in listed for field in words.fields(child)]
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        if not (variable and body):
            return self._sequence(node.children)
        for value in values:
            self._assign(text_of(variable), value, words)
            self._visit(body)
        self._known.pop(text_of(variable), None)
        return None if values else self._visit(body)

    def _nested(self, node: Node | str) -> None:
        saved = self._outer, self._operator, self._directory
        self._outer, self._operator = Command(wrappers=self._outer.wrappers, nested=True), ";"
        if isinstance(node, str):
            self.read(node)
        else:
            self._sequence(node.children)
        self._outer, self._operator, self._directory = saved

    def _words(self) -> Words:
        return Words(self._known, self._nested)

    def _assign(self, name: str, value: str, words: Words) -> None:
        if re.fullmatch(r"\$\(mktemp(?: -[dqtu]+)*(?: /tmp/\S+| [\w.-]+)?\)", value):
            self._known[name] = f"/tmp/{name}"
        elif value in words.computed:
            self._known.pop(name, None)
        else:
            self._known[name] = value

    def _simple(self, node: Node | None, redirects: Sequence[Node]) -> None:
        parts = _Parts(self._words())
        children = [] if node is None else [node] if node.type == _ASSIGNMENTS[0] else node.children
        for child in (*children, *redirects):
            parts.take(child)
        for script in parts.unparsed:
            self._nested(script)
        if node and not (node.type == "command" and parts.fields):
            for name, value in parts.assignments:
                self._assign(name, value, parts.words)
        self._add(parts.command())
        self._sequence(parts.following)

    def _add(self, command: Command) -> None:
        self._steps += len(command.arguments)
        if len(self.commands) >= MOST_COMMANDS or self._steps > MOST_STEPS:
            raise _LimitError
        outer = self._outer
        command = unwrap(
            replace(
                command,
                wrappers=outer.wrappers + command.wrappers,
                assignments=outer.assignments + command.assignments,
                operator=self._operator,
                nested=outer.nested,
                directory=self._directory,
            )
        )
        script = inline_script(command)
        if script and not _is_computed(script[1], command):
            return self._inline(command, *script)
        self.commands.append(command)
        self._follow(command)
        for action in find_actions(command):
            self._outer = Command(wrappers=(*command.wrappers, "find"), nested=True)
            self._add(replace(command, path=action[0], arguments=action[1:], wrappers=()))
        self._outer, self._operator = outer, ";"
        return None

    def _inline(self, command: Command, wrapper: str, script: str) -> None:
        """Reads the script of `bash -c` or the like, in the place of that command."""
        outer, directory = self._outer, self._directory
        self._outer = replace(command, wrappers=(*command.wrappers, wrapper))
        self.read(script)
        self._outer, self._directory = outer, directory
        if command.redirects or command.variables:
            rest = replace(command, path="", arguments=(), stdin=None, nested=True)
            self.commands.append(rest)
        self._operator = ";"

    def _follow(self, command: Command) -> None:
        """Keeps track of the directory, and forgets the variables that `command` sets."""
        if command.program in ("cd", "pushd"):
            path = next((word for word in command.arguments if not word.startswith("-")), "")
            path = resolve(path, self._directory) if path else "" if command.arguments else "~"
            self._directory = path[:1024]
        elif command.program in ("read", "unset", "mapfile", "readarray", "getopts", "printf"):
            for word in command.arguments:
                self._known.pop(word, None)


class _Parts:
    """Collects the parts of one simple command from its nodes."""

    def __init__(self, words: Words) -> None:
        self.words = words
        self.fields: list[str] = []
        self.assignments: list[tuple[str, str]] = []
        self.following: list[Node] = []  # the rest of a line that opens a here-document
        self.unparsed: list[str] = []  # substitutions that the grammar leaves as text
        self._redirects: list[Redirect] = []
        self._stdin: str | None = None
        self._texts: list[str] = []
        self._end = -1

    def command(self) -> Command:
        path, *arguments = self.fields or [""]
        return Command(
            path,
            tuple(arguments),
            " ".join(self._texts),
            tuple(self._redirects),
            self._stdin,
            assignments=tuple(self.assignments),
            variables=tuple(self.words.variables),
            computed=frozenset(self.words.computed),
        )

    def take(self, node: Node) -> None:
        if node.type == "heredoc_redirect":
            return self._here_document(node)
        self._texts.append(text_of(node))
        if node.type == "variable_assignment":
            self._assignment(node)
        elif node.type == "file_redirect":
            self._redirect(node)
        elif node.type == "herestring_redirect":
            self._stdin = self.words.value(node.children[-1])
        else:
            self._field(node.children[0] if node.type == "command_name" else node)
        return None

    def _field(self, node: Node) -> None:
        fields = self.words.fields(node)
        # The grammar splits a word at a backslash and a new line, which the shell removes.
        if node.start_byte == self._end + 2 and self.fields and fields and _continues(node):
            self.fields[-1] += fields.pop(0)
        self.fields += fields
        self._end = node.end_byte

    def _assignment(self, node: Node) -> None:
        name, value = text_of(node.children[0]), node.child_by_field_name("value")
        text = self.words.value(value) if value else ""
        if node.children[1].type == "+=" or (value and value.type == "array"):
            self.words.computed.add(text)
        self.assignments.append((name, text))

    def _redirect(self, node: Node) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        destinations = node.children_by_field_name("destination")
        for destination in destinations[:1]:
            target = self.words.value(destination)
            copies = operator.endswith("&") and (target.isdigit() or target == "-")
            if not copies and destination.type != "process_substitution":
                self._redirects.append(Redirect(operator, target))
        for argument in destinations[1:]:  # the grammar takes later arguments for destinations
            self._field(argument)

    def _here_document(self, node: Node) -> None:
        quoted = False
        for child in node.children:
            kind = child.type
            if kind == "heredoc_start":
                self._texts.append(f"<<{text_of(child)}")
                quoted, self._stdin = bool(re.search(r"['\"\\]", text_of(child))), ""
            elif kind == "heredoc_body" and quoted:
                self._stdin = text_of(child)
            elif kind == "heredoc_body":
                self._stdin = self.words.value(child)
                self.unparsed += _unparsed_substitutions(child)
            elif kind in ("<<", "<<-", "heredoc_end", "file_descriptor"):
                continue
            elif self.following or kind in ("&&", "||", "pipeline", "ERROR"):
                self.following.append(child)
            else:
                self.take(child)


def _unparsed_substitutions(body: Node) -> list[str]:
    """The scripts in a here-document's backquotes, and in a `$(…)` that starts an indented line."""
    text = text_of(body)
    scripts = re.findall(r"(?<!\\)`([^`]++)`", text)
    parsed = {text_of(child).lstrip() for child in body.named_children}
    for found in islice(re.finditer(r"(?m)^[ \t]*+(\$\()", text), MOST_COMMANDS):
        inner = _tree(text[found.start(1) :][:MOST_SUBSTITUTION]).descendant_for_byte_range(0, 2)
        script = text_of(inner.parent) if inner and inner.parent else ""
        if script not in parsed:
            scripts.append(script[2:].removesuffix(")"))
    return scripts


def _flattened(node: Node) -> list[Node]:
    """The children of a list, which the grammar nests one level for each operator."""
    found: list[Node] = []
    while node.type == "list" and node.children[0].type == "list":
        found += reversed(node.children[1:])
        node = node.children[0]
    return [*node.children, *reversed(found)]


def _continues(node: Node) -> bool:
    """Whether a backslash and a new line come right before `node`."""
    parent = node.parent
    if parent is None or (at := node.start_byte - parent.start_byte) < 2:
        return False
    return (parent.text or b"")[at - 2 : at] == b"\\\n"


def _is_computed(script: str, command: Command) -> bool:
    """Whether the program that `script` starts with is only known when it runs."""
    return script.lstrip().startswith(("$", "`")) and bool(command.computed)
