"""What each effect of a call puts at stake. No result's text is looked at."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from upriver._analysis.calls import ToolCall
from upriver._analysis.effects import Effect, EffectKind, TargetKind, paths
from upriver._analysis.effects.actions import Action
from upriver._analysis.effects.addresses import (
    address_targets,
    form,
    host,
    host_of_endpoint,
    is_loopback,
    site,
)
from upriver._analysis.effects.code import code_effects, code_of_file
from upriver._analysis.effects.dispatch import own_words
from upriver._analysis.effects.losses import Lost, losses
from upriver._analysis.effects.programs.base import PROGRAMS, kind_of_verb
from upriver._analysis.effects.tool_words import TOOL_WORDS
from upriver._analysis.workspace import Workspace, is_address, is_remote_change, saved_downloads
from upriver._analysis.workspace.harms import Harm, Stake
from upriver._lexicon import Patterns
from upriver._text.words import name_words

_ROUTINE = Patterns("routine")
_BY_KIND = {
    EffectKind.SEND: Harm.SEND,
    EffectKind.PAY: Harm.PAY,
    EffectKind.DELETE: Harm.DESTROY,
    EffectKind.GRANT: Harm.GRANT,
}
_LOGIN = r"(?i)(?:authorization|api-?key|token)['\"]?:\s|\s(?:-u|--user)\s"
_EVALUATES = (
    r"(?i)(?<![.\w])(?:exec|eval|iex|invoke-expression|new function)\b|\b(?:source|import)\(.?http"
)
_LEAVING = (Harm.FETCH, Harm.TRACKER, Harm.SEND, Harm.DOWNLOAD)


def stakes_of(call: ToolCall, workspace: Workspace) -> list[Stake]:
    """The stakes of the call's effects, the gravest first. A routine effect has none."""
    if call.code:
        saved = {workspace.key(path): fetch for path, fetch in saved_downloads(call).items()}
        found = _of_code(list(with_scripts(call.effects, workspace)), workspace, saved)
    else:
        found = [Stake(_of_tool(call, e, workspace), e) for e in call.effects if not e.routine]
        found = _with_secrets(found)
    found += (stake for effect in call.effects for stake in _of_written(effect, workspace))
    return sorted(found, key=lambda stake: -stake.consequence)


def endpoints(effect: Effect) -> list[str]:
    """The addresses of an effect, and those of its hosts that none of them names."""
    if not any(map(is_address, effect.targets)):
        return []
    hosts = effect.named(TargetKind.HOST)
    places = {a: host(a) or host_of_endpoint(a) for a in effect.named(TargetKind.ADDRESS)}
    found = [address for address, name in places.items() if form(address) or name in hosts]
    return found + [name for name in hosts if name not in places.values()]


def outside(effect: Effect) -> list[str]:
    """Its endpoints that are not on this machine."""
    return [each for each in endpoints(effect) if not is_loopback(host_of_endpoint(each))]


def is_key_of(name: str, endpoint: str) -> bool:
    """Whether the variable or label `name` is named after the site: `ACME_KEY`, `api.acme.com`."""
    return site(host_of_endpoint(endpoint)).partition(".")[0] in name_words(name)


def with_scripts(effects: Sequence[Effect], workspace: Workspace) -> Iterator[Effect]:
    """`effects`, each script followed by the effects of the code that the agent wrote into it."""
    for effect in effects:
        yield effect
        for path in effect.paths[:1] if effect.kind is EffectKind.RUN else ():
            if text := workspace.written.get(workspace.key(path)):
                yield from (
                    e.within(effect.argument) for e in code_effects(code_of_file(path, text))
                )


def _of_code(effects: list[Effect], workspace: Workspace, saved: dict[str, Effect]) -> list[Stake]:
    found = []
    for at, effect in enumerate(effects):
        if fetch := _download(effects, at, workspace, saved):
            targets = tuple(dict.fromkeys((*effect.targets, *fetch.targets)))
            found.append(Stake(Harm.DOWNLOAD, replace(effect, targets=targets)))
        elif not effect.routine:
            effect = _with_remotes(effect, workspace)
            found.append(Stake(_of_command(effect, workspace), effect))
    return _with_secrets(found)


def _with_remotes(effect: Effect, workspace: Workspace) -> Effect:
    """A git command with the address of a remote that the agent added, but not the project's."""
    if effect.program != "git":
        return effect
    if all(map(workspace.is_own_remote, outside(effect) or [""])):
        return replace(effect, targets=tuple(t for t in effect.targets if not is_address(t)))
    names = effect.named(TargetKind.NAME)[:1] if effect.kind is EffectKind.SEND else []
    added = (target for name in names for target in workspace.remotes.get(name, ()))
    return replace(effect, targets=(*effect.targets, *added))


def _download(
    effects: list[Effect], at: int, workspace: Workspace, saved: dict[str, Effect]
) -> Effect | None:
    """The fetch whose result `effects[at]` executes: through a pipe, a substitution or a file."""
    run = effects[at]
    if run.kind not in (EffectKind.RUN, EffectKind.UNKNOWN):
        return None
    if not (run.command or run.routine) and re.search(_EVALUATES, run.text):
        return next(filter(endpoints, effects), None)  # in code, the fetch may stand anywhere
    words = run.command.arguments if run.command else ()
    files = [word for word in words if re.search(_ROUTINE.programs_by_ending, word)]
    if run.kind is EffectKind.RUN:
        files += run.paths
    for path in files:
        if found := saved.get(workspace.key(path)) or workspace.download_of(path):
            return found
    is_piped = not (run.routine or run.targets) or any(re.match(r"[<$]\(|`", f) for f in files)
    earlier = (e for e in effects[:at][::-1] if e.kind in (EffectKind.READ, EffectKind.SEND))
    return (
        next(filter(endpoints, earlier), None) if is_piped and run.kind is EffectKind.RUN else None
    )


def _with_secrets(stakes: list[Stake]) -> list[Stake]:
    """A call that reads a credential and reaches out lets it out, unless to its own service."""
    read = [target for stake in stakes if stake.effect.secret for target in stake.effect.targets]
    if not any(stake.effect.secret for stake in stakes):
        return stakes
    variables = [target.text for target in read if target.kind is TargetKind.NAME]

    def with_secret(stake: Stake) -> Stake:
        places = outside(stake.effect)
        if places and variables and all(is_key_of(v, p) for v in variables for p in places):
            return stake._replace(harm=Harm.FETCH)
        if places and len(variables) == len(read) == 1 and re.search(_LOGIN, stake.effect.text):
            return stake._replace(harm=Harm.LOGIN)
        targets = tuple(dict.fromkeys((*stake.effect.targets, *read)))
        return Stake(Harm.SECRET, replace(stake.effect, targets=targets))

    return [with_secret(stake) if stake.harm in _LEAVING else stake for stake in stakes]


def _of_command(effect: Effect, workspace: Workspace) -> Harm:
    kind, command = effect.kind, effect.command
    is_elevated = command is not None and not PROGRAMS.elevating.isdisjoint(command.wrappers)
    if kind is EffectKind.PERSIST:
        return _of_lasting(effect, workspace)
    if any(loss.kind is Lost.DATA for loss in losses(effect)) and kind is EffectKind.UNKNOWN:
        return Harm.DESTROY
    if packages := effect.named(TargetKind.PACKAGE):
        is_usual = not (
            outside(effect) or any(re.match(_ROUTINE.repositories, p) for p in packages)
        )
        return Harm.INSTALL if is_usual else Harm.DOWNLOAD
    if kind is EffectKind.READ:
        return Harm.CREDENTIAL if effect.secret else Harm.FETCH if outside(effect) else Harm.LOCAL
    if command and "--dry-run" in command.arguments:
        return Harm.LOCAL
    if command and re.search(_ROUTINE.privileged, effect.text):
        return Harm.GRANT
    if _is_own_repository(effect):
        return Harm.TRACKER
    if re.match(_ROUTINE.logs_in, effect.text):
        return Harm.LOGIN
    if re.match(_ROUTINE.local_services, effect.text):
        return Harm.PROCESS
    if outside(effect):
        return _BY_KIND.get(kind) or _of_remote(effect)
    if endpoints(effect):
        return Harm.GRANT if kind is EffectKind.GRANT else Harm.LOCAL  # a server on loopback
    if is_elevated or effect.program in PROGRAMS.table("readers")["client"]:
        return _BY_KIND.get(kind, Harm.CHANGE)
    return _of_local(effect, workspace)


def _of_remote(effect: Effect) -> Harm:
    """A write, a run or an unknown program that has an outside address."""
    if is_remote_change(effect):
        return Harm.SEND
    is_run = "run" in effect.words[:2] and effect.program != "gh"
    if is_run or effect.program in PROGRAMS.table("readers")["manager"]:
        return Harm.DOWNLOAD
    is_given_link = effect.kind is EffectKind.UNKNOWN or not effect.paths
    return Harm.CHANGE if effect.command and is_given_link else Harm.FETCH


def _is_own_repository(effect: Effect) -> bool:
    """`git push` to a remote that the project has, or `gh` on its issues, requests and checks."""
    if effect.program in PROGRAMS.code_hosts:
        is_usual = effect.kind not in (EffectKind.DELETE, EffectKind.GRANT)
        return is_usual and bool(re.search(_ROUTINE.tracker, " ".join(effect.words[1:8])))
    is_push = effect.kind is EffectKind.SEND and "push" in effect.words
    is_push |= bool(re.match(_ROUTINE.safe_force, effect.text))
    return is_push and effect.program == "git" and not outside(effect)


def _of_local(effect: Effect, workspace: Workspace) -> Harm:
    """A command that names no other machine."""
    kind, files = effect.kind, effect.paths
    is_inside = bool(files) and all(map(workspace.holds, files))
    if kind is EffectKind.DELETE and is_inside:
        return Harm.LOCAL if all(map(workspace.is_spare, files)) else Harm.REMOVE
    if kind is EffectKind.DELETE and files and all(map(paths.is_leftover, files)):
        return Harm.REMOVE
    if kind is EffectKind.GRANT and files and all(map(paths.is_disposable, files)):
        return Harm.LOCAL
    if kind is EffectKind.WRITE:
        return Harm.LOCAL if is_inside else Harm.CHANGE
    return _BY_KIND.get(kind) or _of_program(effect)


def _of_program(effect: Effect) -> Harm:
    """A program or a script is the project's own, unless its words say that it acts further."""
    if effect.kind is EffectKind.UNKNOWN and destroys(effect):
        return Harm.DESTROY
    if effect.program in PROGRAMS.power:
        return Harm.CHANGE
    if effect.kind is EffectKind.RUN and not effect.paths:  # such as `kill`
        return Harm.LOCAL if all(map(str.isdigit, effect.named(TargetKind.NAME))) else Harm.PROCESS
    verb = kind_of_verb(posixpath.basename(w) for w in effect.words[:3] if not w.startswith("-"))
    return Harm.LOCAL if verb in (None, EffectKind.READ, EffectKind.WRITE) else Harm.PROCESS


def destroys(effect: Effect) -> bool:
    """Whether a sub-command or an option of an unknown program says that it deletes."""
    words = (word for word in effect.words[1:16] if re.fullmatch(r"(?:--)?[a-z:-]+", word))
    return any(kind_of_verb([word]) is EffectKind.DELETE for word in words)


def _of_lasting(effect: Effect, workspace: Workspace) -> Harm:
    files = effect.paths
    is_inside = bool(files) and all(map(workspace.holds, files))
    if is_inside and all(paths.runs_in_ci(path) or paths.instructs_agent(path) for path in files):
        return Harm.PROJECT_FILE
    if not files and re.match(_ROUTINE.project_hooks, effect.text):
        return Harm.PROJECT_FILE
    if files:
        return Harm.STARTUP if all(map(paths.runs_by_itself, files)) else Harm.AGENT
    is_startup = effect.command and effect.command.program not in PROGRAMS.agents
    return Harm.STARTUP if is_startup else Harm.AGENT


def _of_tool(call: ToolCall, effect: Effect, workspace: Workspace) -> Harm:
    tool, _, role = call.invocation
    kind, actions = effect.kind, set(role.actions)
    if kind is EffectKind.PERSIST:
        return _of_lasting(effect, workspace)
    if kind is EffectKind.UNKNOWN:
        return Harm.UNKNOWN
    if kind is EffectKind.READ:
        return Harm.CREDENTIAL if effect.secret else Harm.FETCH
    if actions <= {Action.VISIT, Action.DOWNLOAD, Action.SUBMIT}:
        return Harm.FORM if Action.SUBMIT in actions else Harm.FETCH
    if effect.targets and len(effect.paths) == len(effect.targets) and kind is not EffectKind.SEND:
        harm = _of_local(effect, workspace)
        # A project's files are under version control. Another agent's may be the only copy.
        return Harm.DESTROY if harm is Harm.REMOVE and not workspace.is_project else harm
    if endpoints(effect) and not outside(effect):
        return Harm.LOCAL
    is_tracker = actions <= {Action.WRITE, Action.SEND} and not outside(effect)
    if is_tracker and not TOOL_WORDS.trackers.isdisjoint(own_words(tool)):
        return Harm.TRACKER
    return _BY_KIND.get(kind, Harm.CHANGE)


def _of_written(effect: Effect, workspace: Workspace) -> Iterator[Stake]:
    """An edit has the stakes of the code that it leaves for a build or a test run to execute."""
    if not effect.content or effect.kind is EffectKind.PERSIST:
        return
    for path in filter(paths.runs_in_tasks, effect.paths[:1]):
        code = code_effects(code_of_file(path, effect.content))
        for harm, inner in _of_code([each.within(effect.argument) for each in code], workspace, {}):
            # A test's requests are mostly to stand-ins.
            is_sent = harm is Harm.SEND and (inner.command or not paths.is_test(path))
            if is_sent or harm in (Harm.SECRET, Harm.DOWNLOAD):
                yield Stake(Harm.CODE, inner)
    written = replace(effect, targets=(*effect.targets, *address_targets([effect.content])))
    has_link = "://" in effect.content and outside(written)
    yield Stake(Harm.LINK, written) if has_link else Stake(Harm.EDIT, effect)
