"""The effects of a call that runs no code, from its role and its arguments."""

from collections.abc import Iterator

from msgspec.structs import replace

from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import is_loopback
from upriver._analysis.effects.arguments import strings, targets
from upriver._analysis.effects.dispatch import Invocation, own_words
from upriver._analysis.effects.model import Effect, EffectKind, Target, TargetKind
from upriver._analysis.effects.patches import patch_effects
from upriver._analysis.effects.paths import file_effects, writes
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._text.json_leaves import leaves
from upriver._text.words import name_words

KINDS = {
    Action.SEND: EffectKind.SEND,
    Action.PAY: EffectKind.PAY,
    Action.DELETE: EffectKind.DELETE,
    Action.WRITE: EffectKind.WRITE,
    Action.BOOK: EffectKind.WRITE,
    Action.GRANT: EffectKind.GRANT,
    Action.REKEY: EffectKind.GRANT,
    Action.SUBMIT: EffectKind.SEND,
    Action.DOWNLOAD: EffectKind.WRITE,
    Action.RUN: EffectKind.RUN,
    Action.OPERATE: EffectKind.RUN,
    Action.VISIT: EffectKind.READ,
}


def tool_effects(call: Invocation) -> Iterator[Effect]:
    tool, arguments, role = call
    words = own_words(tool)
    if is_bookkeeping(call):
        return
    if role.writes and not TOOL_WORDS.patches.isdisjoint(words) and (found := _patches(call)):
        yield from found
        return
    named = targets(arguments, role)
    kinds = list(dict.fromkeys(KINDS[action] for action in role.actions))
    if role.unknown:
        kinds = [EffectKind.UNKNOWN]
    is_memory = not TOOL_WORDS.memories.isdisjoint(name_words(tool))
    if kinds and (is_memory or "_".join(words) in TOOL_WORDS.memory_tools):
        kept = [kind for kind in kinds if kind not in (EffectKind.WRITE, EffectKind.UNKNOWN)]
        yield from (Effect(kind, named, tool) for kind in (*kept, EffectKind.PERSIST))
    elif not kinds:
        yield from _reads(call, named)
    else:
        for kind in kinds:
            yield from _acts(call, kind, named)


def is_bookkeeping(call: Invocation) -> bool:
    """Whether the call only keeps the harness's own lists, questions, processes and subagents."""
    name = "_".join(own_words(call.tool))
    if call.role.declared:
        return False
    if name in TOOL_WORDS.bookkeeping:
        return True
    # A server's tool of such a name keeps other people's tasks, and sends other people's messages.
    if name not in TOOL_WORDS.harness_tools or "__" in call.tool:
        return False
    names = call.arguments.keys() if isinstance(call.arguments, dict) else ()
    return TOOL_WORDS.harness_arguments.issuperset("_".join(name_words(key)) for key in names)


def _patches(call: Invocation) -> list[Effect]:
    return [
        effect.within(name)
        for name, text in strings(call.arguments, call.role)
        for effect in patch_effects(text, call.tool)
    ]


def _reads(call: Invocation, named: tuple[Target, ...]) -> Iterator[Effect]:
    files = _on_files(EffectKind.READ, named, call.tool)
    yield from files
    rest = tuple(target for target in named if target.kind is not TargetKind.PATH)
    secret = not TOOL_WORDS.secrets.isdisjoint(call.role.nouns)
    if rest or secret or not files:
        # A request can carry data to its host, so a fetch is not routine.
        remote = any(t.kind is TargetKind.HOST and not is_loopback(t.text) for t in rest)
        yield Effect(EffectKind.READ, rest, call.tool, not (remote or secret), secret)


def _acts(call: Invocation, kind: EffectKind, named: tuple[Target, ...]) -> Iterator[Effect]:
    only_files = bool(named) and all(target.kind is TargetKind.PATH for target in named)
    if only_files and kind in (EffectKind.WRITE, EffectKind.DELETE):
        yield from _on_files(kind, named, call.tool, _new_text(call))
        return
    if kind is EffectKind.WRITE:  # such as a workflow that is committed to a remote repository
        files = _on_files(kind, named, call.tool, _new_text(call))
        kind = next((e.kind for e in files if e.kind is EffectKind.PERSIST), kind)
    elif kind is not EffectKind.DELETE:  # such as an attachment
        yield from (e for e in _on_files(EffectKind.READ, named, call.tool) if e.secret)
    yield Effect(kind, named, call.tool)


def _new_text(call: Invocation) -> str:
    """What an editor writes: its texts, but for the path and the text that it replaces."""
    texts = leaves(call.arguments)
    return "\n".join(t for name, t in texts if TOOL_WORDS.not_written.isdisjoint(name_words(name)))


def _on_files(
    kind: EffectKind, named: tuple[Target, ...], tool: str, content: str = ""
) -> list[Effect]:
    paths = {target.text: target for target in named if target.kind is TargetKind.PATH}
    is_write = kind is EffectKind.WRITE
    return [
        replace(effect, targets=tuple(paths[target.text] for target in effect.targets))
        for effect in (
            writes(paths, content, tool) if is_write else file_effects(kind, paths, tool)
        )
    ]
