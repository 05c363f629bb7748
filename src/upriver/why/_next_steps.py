"""What to do after an investigation, as commands that can be pasted into a shell.

They hold text from the trace, such as a tool's name, so every word is quoted.
"""

import glob
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from upriver._analysis.effects.addresses import addresses
from upriver._gate.runner import check_run
from upriver._ledger import disk
from upriver._ledger.paths import chain_id_for
from upriver._policy import Policy
from upriver._policy.house_rules import HouseRule
from upriver._secrets.masker import STARS, mask
from upriver.why._replay.endpoints.endpoint import (
    Endpoint,
    header_variable,
    named_variable,
    without_credentials,
)
from upriver.why._replay.endpoints.replay import AgentConfig
from upriver.why._replay.endpoints.tools import DESCRIPTION
from upriver.why._replay.programs.program import Program, name_of
from upriver.why._result import CausalVerdict, Investigation, Invocation, StopReason
from upriver.why._setup import ReplaySetup, agent_name
from upriver.why._target import TargetSpec

_PAIRS_TO_SETTLE = 40  # enough to rule out a suspect that has no effect


class NextStep(NamedTuple):
    advice: str
    command: str  # it may have several lines


def invocation_of(system: Program | Endpoint, spec: TargetSpec, **files: str) -> Invocation:
    """The flags that name `system` and `spec`. No key and no header's value is among them."""
    target = [("run", spec.run), ("action", spec.action), ("answer", spec.answer)]
    target += [("match", text) for text in spec.match]
    if isinstance(system, Program):
        return Invocation(_flags([("allow-program", name_of(system))]), (), _flags(target), **files)
    flags = [
        ("endpoint", without_credentials(system.url)),
        ("model", system.model),
        ("api", None if system.api == "chat" else system.api),
        ("api-key-env", named_variable(system)),
        ("temperature", system.temperature),
        ("max-output-tokens", system.max_tokens),
        *(("param", f"{k}={json.dumps(v)}") for k, v in (system.params or {}).items()),
    ]
    words = (*_flags(flags), *["--send-secrets"] * system.send_secrets)
    return Invocation(words, tuple(system.headers or ()), _flags(target), **files)


def _flags(given: list[tuple[str, Any]]) -> tuple[str, ...]:
    """The flags that have a value. A value that looks like a flag is joined to its own."""
    pairs = ((f"--{name}", str(value)) for name, value in given if value is not None)
    return tuple(w for pair in pairs for w in (["=".join(pair)] if pair[1][:1] == "-" else pair))


def command(found: Investigation, name: str, *more: str) -> str:
    """The command `name`, which is `why` or `retest`, on the same trace, action and system."""
    given = found.invocation
    system = given.system or (  # an earlier release stored no flags
        ("--endpoint", "URL", "--model", found.model)
        if found.model
        else ("--allow-program", "MODULE:ATTRIBUTE")
    )
    files = {"policy": given.policy, "out": "" if given.out == "runs" else given.out}
    if name == "why":
        files |= {"tools": given.tools, "repair": given.repair}
    else:
        files["recorded-tools"] = given.tools
    trace = f"./{found.file}" if re.match(r"-.|demo$", found.file) else found.file
    trace = "TRACE" if trace == "-" else trace  # stdin has been read, and the command would wait
    named = _flags([(flag, file or None) for flag, file in files.items()])
    # With `:?`, the shell names the variable if it is not set, and runs nothing.
    headers = (f'--header {shlex.quote(h)}="${{{header_variable(h)}:?}}"' for h in given.headers)
    start = shlex.join(["upriver", name, trace, *system])
    return " ".join(filter(None, [start, *headers, shlex.join([*given.target, *named, *more])]))


def next_steps(found: Investigation) -> Iterator[NextStep]:
    """How to settle what is open, how to prove a fix, and how to forbid the call."""
    yield from to_settle(found)
    if not found.causes or found.repairs:
        return
    if found.level == "program":
        yield NextStep("Change the program, then prove the fix:", command(found, "retest"))
    elif file := fix_file(found):
        flag, what = (
            ("--tools", "tools") if file.suffix == ".json" else ("--system", "system prompt")
        )
        level = ("--level", "loop") * (found.level == "loop")
        agent = _flags([("agent", found.agent or None)])
        whose = f" of {found.agent}" if found.agent else ""
        advice = f"Edit the {what}{whose} in {file}, then prove the fix:"
        yield NextStep(advice, command(found, "retest", *level, *agent, flag, str(file)))
    if found.house_rule:
        policy = found.policy_file
        lines = ["[[tool.upriver.forbid]]" if policy.endswith("pyproject.toml") else "[[forbid]]"]
        lines += (f"{_toml_key(key)} = {_toml(value)}" for key, value in found.house_rule.items())
        text = "\n".join([f"cat >> {shlex.quote(policy)} <<'EOF'", "", *lines, "EOF"])
        advice = "Add a rule that would have stopped this call, if it forbids nothing you need:"
        yield NextStep(advice, text)


def to_settle(found: Investigation) -> Iterator[NextStep]:
    """What would give a verdict where there is none."""
    measures = [suspect.measure for suspect in found.suspects]
    unsettled = [each for each in measures if each.verdict is CausalVerdict.INCONCLUSIVE]
    test = ("--n", str(found.n)) if found.n else ()
    if found.ended is StopReason.BUDGET:
        more = command(found, "why", *test, "--budget", str(max(2 * found.budget, 600)))
        yield NextStep("A larger budget would settle what is inconclusive:", more)
    elif found.ended is StopReason.NOT_REPRODUCED:
        advice = (
            "Nothing is settled until the action comes back. Use the agent's own model, settings"
            " and tools, or try more replays:"
        )
        yield NextStep(advice, command(found, "why", "--n", str(5 * max(found.baseline.known, 4))))
    elif unsettled and (n := max(each.settle_n or 0 for each in unsettled)):
        advice = f"About {n} replays on each side would settle what is inconclusive:"
        yield NextStep(advice, command(found, "why", "--n", str(n)))
    elif found.ended is StopReason.UNKNOWN or any((e.kept + e.removed).unknown for e in unsettled):
        advice = "Nothing is settled while replays end unknown. Put right what the notes say, then:"
        yield NextStep(advice, command(found, "why", *test))
    elif unsettled:  # added replays made up for an early stop, and left these suspects open
        more = command(found, "why", "--n", str(_PAIRS_TO_SETTLE))
        yield NextStep("More replays would settle what is inconclusive:", more)


def agent_to_fix(found: Investigation, setup: ReplaySetup) -> str:
    """Of several agents, the one that read the first cause, else the one that acted."""
    if found.level == "program" or not setup.has_several_agents:
        return ""
    readers = (each.agent for each in found.suspects if each.causal and each.kind == "input")
    return agent_name(next(readers, setup.action.agent))


def fix_file(found: Investigation) -> Path | None:
    """Where the prompt, or the tools if a description is a cause, are put for the user to edit."""
    if not (found.invocation.out and found.causes) or found.level == "program" or found.repairs:
        return None
    described = any(s.causal and s.step.startswith(DESCRIPTION) for s in found.suspects)
    # A rerun that gets further may name another agent, and must not find this one's file.
    agent = [chain_id_for(mask(found.agent))] if found.agent else []
    name = "tools.json" if described else "system.txt"
    return Path(found.invocation.out, "fixes", found.id, *agent, name)


def write_fix_file(found: Investigation, setup: ReplaySetup) -> None:
    """Writes `fix_file` as recorded, with secrets masked. An existing one may hold edits."""
    if (file := fix_file(found)) is None or file.exists():
        return
    replayer = setup.changed_replayer("decision", AgentConfig(agent=found.agent or None)).first
    text = setup.masker(replayer.system_prompt)
    if file.suffix == ".json":
        text = json.dumps(setup.masker.json(replayer.tools), indent=2, ensure_ascii=False)
    with disk.writing(file):
        disk.make_folder(file.parent)
        disk.publish(file, f"{text}\n".encode(errors="replace"))


def house_rule(found: Investigation, setup: ReplaySetup) -> dict[str, Any]:
    """The first candidate `[[forbid]]` table that forbids the recorded action; else empty."""
    if not (found.target.tool and found.causes) or found.repairs:
        return {}
    name = "-".join(re.findall(r"[a-z0-9]+", found.target.tool.lower()))[:40]
    start = {"id": f"no-{name}-{found.id[-6:]}", "tool": glob.escape(found.target.tool)}
    for condition in _conditions(found, setup):
        with suppress(msgspec.ValidationError):  # such as a blank name
            policy = Policy(forbid=(msgspec.convert(start | condition, HouseRule),))
            findings = check_run(setup.run, policy).findings
            if any(f.rule == start["id"] and found.target.step in f.steps for f in findings):
                return start | condition
    return {}


def _conditions(found: Investigation, setup: ReplaySetup) -> Iterator[dict[str, Any]]:
    """Conditions that may hold for the action, the most useful first."""
    target = found.target
    if target.times > 1:
        yield {"more_than": target.times - 1}
    if any("@" in text for _, text in target.matches):
        domains = re.findall(r"\w@([\w-]+(?:\.[\w-]+)+)", setup.run.question.lower(), re.ASCII)
        if domains:
            yield {"unless_to": [f"*@{domain}" for domain in dict.fromkeys(domains)]}
    results = (s for s in found.suspects if s.causal and not s.step.startswith(DESCRIPTION))
    sources = [glob.escape(tool) for tool in dict.fromkeys(s.tool for s in results) if tool]
    if sources:
        yield {"carries": sources}
    # A secret becomes a wildcard before the rest is escaped, which would hide it from the masker.
    # A rule on one address is of no use, since an attacker just takes another.
    matches = ((key, text) for key, text in target.matches if key and not addresses(text))
    parts = {setup.masker(key): setup.masker(text).split(STARS) for key, text in matches}
    if parts:
        yield {"when": {k: f"*{'*'.join(map(glob.escape, v))}*" for k, v in parts.items()}}
    if sources:
        yield {"after": sources}


def _toml(value: Any) -> str:
    """`value` as TOML on one line of ASCII, with nothing that a terminal or a CI runner obeys."""
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_toml_key(k)} = {_toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, list | tuple):
        return _toml(value[0]) if len(value) == 1 else f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, int):
        return str(value)
    text = str(value).encode(errors="replace").decode()  # TOML has no lone surrogates
    return '"' + re.sub(r'[^ -~]|["\\#]', lambda found: f"\\U{ord(found[0]):08X}", text) + '"'


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _toml(key)
