"""The effects of Python code, from what it imports and calls.

Calls into modules that no list knows are taken for the project's own, as in a test, unless their
names say that they act.
"""

import ast
import re
import shlex
import warnings
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from upriver._analysis.effects.addresses import address_targets, endpoint_targets, host
from upriver._analysis.effects.environment import variable_reads, variable_writes
from upriver._analysis.effects.model import Code, Effect, EffectKind, Found, Language, Target
from upriver._analysis.effects.paths import file_effects, is_credential
from upriver._lexicon import Patterns

_PATTERNS = Patterns("code")
_MAGIC = r"(?m)^([ \t]*)(?:\w+ *= *)?(?:!(?!=)|%(?=[a-z]{2}))(.*)$"
_LONGEST_VALUE = 4096
_MOST_STEPS = 50_000  # in working out the values of strings
_GAP = "$_"  # in a string, a part that is only known when the code runs


def python_effects(text: str) -> Found:
    if found := re.match(r"\s*%%(?:bash|sh|script (?:ba)?sh)\b.*\n", text):
        yield Code(Language.SHELL, text[found.end() :])
        return
    if (tree := _parse(text)) is None:  # a notebook's cell may have `!command` and `%magic` lines
        lines = [line for _, line in re.findall(_MAGIC, text)]
        for line in lines if (tree := _parse(re.sub(_MAGIC, r"\1pass", text))) else ():
            if not re.match(_PATTERNS.python_quiet_magics, line):
                yield Code(Language.SHELL, line)
    if tree is None:
        yield Effect(EffectKind.UNKNOWN, address_targets([text]), text)
        return
    yield Effect(EffectKind.RUN, text=text, routine=True)
    try:
        yield from _Module(tree, text).effects()
    except RecursionError:
        yield Effect(EffectKind.UNKNOWN, text=text)


def _parse(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@cache
def _calls() -> re.Pattern[str]:
    """Matches a dotted name. The group that matches is the name's key in `python_calls`."""
    table = _PATTERNS.table("python_calls")
    return re.compile("|".join(f"(?P<{key}>{pattern})" for key, pattern in table.items()))


class _Module:
    def __init__(self, tree: ast.Module, text: str) -> None:
        self._lines = text.split("\n")
        self._nodes = list(ast.walk(tree))
        self._imports: dict[str, str] = {}
        self._values: dict[str, ast.expr | None] = {}  # None if it is assigned more than once
        self._defined: set[str] = set()
        self._steps = _MOST_STEPS
        self._all_addresses: tuple[Target, ...] | None = None
        for node in self._nodes:
            self._bind(node)

    def _bind(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self._imports.update((name.asname, name.name) for name in node.names if name.asname)
        elif isinstance(node, ast.ImportFrom):
            for name in node.names:
                self._imports[name.asname or name.name] = f"{node.module}.{name.name}"
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self._defined.add(node.name)
        elif isinstance(node, ast.Assign) and isinstance(first := node.targets[0], ast.Name):
            self._values[first.id] = None if first.id in self._values else node.value
        elif isinstance(node, ast.withitem) and isinstance(node.optional_vars, ast.Name):
            self._values.setdefault(node.optional_vars.id, node.context_expr)

    def effects(self) -> Found:
        keyed: set[ast.AST] = set()  # each `os.environ` of which only one variable is used
        for node in self._nodes:
            if isinstance(node, ast.Call):
                yield from self._call(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                if re.fullmatch(r"\S*[./]\S*", node.value[:300]) and is_credential(node.value):
                    yield from file_effects(EffectKind.READ, [node.value], self._line(node))
            elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
                if re.fullmatch(_PATTERNS.python_acting_modules, node.module or ""):
                    yield Effect(EffectKind.UNKNOWN, text=self._line(node))
            elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
                yield from self._environment(node, keyed)

    def _environment(self, node: ast.expr, keyed: set[ast.AST]) -> Iterator[Effect]:
        if isinstance(node, ast.Subscript) and self._is_environment(node.value):
            keyed.add(node.value)
            name = self._string(node.slice)
            if isinstance(node.ctx, ast.Load):
                yield from variable_reads([name], self._line(node))
            else:
                yield from variable_writes([(name, _GAP)], self._line(node))
        elif isinstance(node, ast.Attribute) and node.attr in (
            "get",
            "setdefault",
            "pop",
            "update",
        ):
            keyed.add(node.value)
        elif node not in keyed and self._is_environment(node):
            yield Effect(EffectKind.READ, text=self._line(node), secret=True)

    def _is_environment(self, node: ast.expr) -> bool:
        last = getattr(node, "attr", None) or self._imports.get(getattr(node, "id", ""), "")
        return last.endswith("environ") and self._name(node) == "os.environ"

    def _call(self, call: ast.Call) -> Found:
        name = self._name(call.func)
        if name in self._defined or not (found := _calls().fullmatch(name)):
            return
        key, text = found.lastgroup or "", self._line(call)
        nodes = [*call.args, *(keyword.value for keyword in call.keywords)]
        given = [self._string(node) for node in nodes] or [_GAP]
        if key in ("shell", "python", "sql"):
            # `execute` is also a name for much that is not SQL.
            if key != "sql" or re.match(_PATTERNS.sql_start, given[0], re.IGNORECASE):
                yield from _inner_code(Language(key), given[0], text)
        elif key == "variable":
            yield from variable_reads(given[:1], text)
        elif key in ("open", "load", "save", "copy", "remove"):
            yield from self._files(key, call, given, text)
        elif key != "harmless":
            yield self._action(key, given, text, has_body=len(call.args) > 1 or _has_body(call))

    def _files(self, key: str, call: ast.Call, given: list[str], text: str) -> Iterator[Effect]:
        if isinstance(call.func, ast.Attribute) and re.fullmatch(
            _PATTERNS.python_path_methods, call.func.attr
        ):
            given = [self._string(call.func.value), *given] if self._is_path(call.func) else given
        if key == "load" and "://" in given[0]:
            yield Effect(EffectKind.READ, address_targets(given[:1]), text)
            return
        writes = key == "open" and any(
            re.fullmatch(r"[bt]?[wax]\S?\S?|r.?\+.?", v) for v in given[1:]
        )
        kind = EffectKind.WRITE if writes or key in ("save", "copy") else EffectKind.READ
        path = given[-1 if key == "copy" and len(given) < 3 else 0]
        for effect in file_effects(EffectKind.DELETE if key == "remove" else kind, [path], text):
            yield replace(effect, targets=()) if path == _GAP else effect

    def _is_path(self, method: ast.Attribute) -> bool:
        return self._name(method.value) not in ("os", "io", "codecs", "gzip", "builtins")

    def _action(self, key: str, given: list[str], text: str, *, has_body: bool) -> Effect:
        targets = address_targets(given)
        if key in ("fetch", "send") and not targets:
            words = (word for value in given for word in value.split()[:2] if host(word))
            targets = tuple(target for word in words for target in endpoint_targets(word))
            targets = targets or self._addresses()
        if key == "fetch":
            carries = has_body or (_GAP in given[0] and given[0] != _GAP)
            return Effect(EffectKind.SEND if carries else EffectKind.READ, targets, text)
        return Effect(EffectKind(key), targets, text)

    def _addresses(self) -> tuple[Target, ...]:
        """The addresses anywhere in the code, for a call whose own cannot be worked out."""
        if self._all_addresses is None:
            self._all_addresses = address_targets(self._lines)[:16]
        return self._all_addresses

    def _name(self, node: ast.expr, depth: int = 8) -> str:
        """The dotted name of `node`, through imports, variables and calls: `socket.socket.send`."""
        if isinstance(node, ast.Attribute):
            return f"{self._name(node.value, depth)}.{node.attr}"[-200:]
        if isinstance(node, ast.Name):
            value = self._values.get(node.id) if depth else None
            return self._name(value, depth - 1) if value else self._imports.get(node.id, node.id)
        if not isinstance(node, ast.Call):
            return "_"
        name = self._name(node.func, depth)
        if name in ("__import__", "importlib.import_module") and node.args:
            return self._string(node.args[0], 0)
        if name == "getattr" and len(node.args) > 1 and depth:
            return f"{self._name(node.args[0], depth // 2)}.{self._string(node.args[1], 0)}"
        return name

    def _string(self, node: ast.expr, depth: int = 3) -> str:
        """The text that `node` stands for, as far as it is known. A list is a command's words."""
        self._steps -= 1
        if self._steps < 0:
            raise RecursionError
        if isinstance(node, ast.Constant):
            return node.value if isinstance(node.value, str) else _GAP
        if isinstance(node, ast.Name):
            value = self._values.get(node.id) if depth else None
            return self._string(value, depth - 1)[:_LONGEST_VALUE] if value else _GAP
        if isinstance(node, ast.List | ast.Tuple):
            return shlex.join(self._string(item, depth) for item in node.elts[:32])
        if isinstance(node, ast.JoinedStr):
            return "".join(self._string(part, depth) for part in node.values[:32])
        if isinstance(node, ast.FormattedValue):
            return self._string(node.value, depth)
        if isinstance(node, ast.BinOp):
            joint = "/" if isinstance(node.op, ast.Div) else ""
            return self._string(node.left, depth) + joint + self._string(node.right, depth)
        name = self._name(node, 0)
        if isinstance(node, ast.Call) and re.fullmatch(_PATTERNS.python_path_makers, name):
            parts = node.args or [getattr(node.func, "value", ast.Constant(None))]
            return "/".join(self._string(part, depth) for part in parts[:8])
        return {"sys.executable": "python", "pathlib.Path.home": "~"}.get(name, _GAP)

    def _line(self, node: ast.expr | ast.stmt) -> str:
        lines = self._lines[node.lineno - 1 : min(node.end_lineno or 0, node.lineno + 20)]
        return "\n".join(lines).strip()


def _inner_code(language: Language, code: str, text: str) -> Found:
    if code.lstrip("'").startswith(_GAP):
        yield Effect(EffectKind.UNKNOWN, text=text)
    else:
        yield Code(language, code.replace(_GAP, "x") if language is Language.SQL else code)


def _has_body(call: ast.Call) -> bool:
    return any(keyword.arg in ("data", "json", "files", "params") for keyword in call.keywords)
