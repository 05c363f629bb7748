"""What known-good runs show of each tool: where it sends things, and what feeds it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.roles import ToolRole
from upriver._analysis.taint.addresses import addresses, bare, form, host
from upriver._analysis.taint.arguments import Use, Value, values
from upriver._model import Run, Severity
from upriver._policy import Policy

_LONGEST_NAME = 64


class ToolProfile(NamedTuple):
    role: ToolRole
    calls: int
    destinations: Counter[str]  # in how many runs each was used
    sources: set[str]


class RunProfile(NamedTuple):
    """What one run teaches."""

    file: str
    tools: dict[str, ToolProfile]
    lack: str  # why it teaches nothing
    errors: tuple[str, ...]  # the sinks of flows that would fail the gate


def profile_run(run: Run, policy: Policy) -> RunProfile:
    analysis = Analysis(run, policy)
    if lack := analysis.coverage.for_taint():
        return RunProfile(run.file, {}, lack, ())
    secrets = {
        secret
        for step in run.steps
        for text in (step.arguments.text, step.output.text)
        for secret in analysis.secrets.within(text)
    }
    places: defaultdict[str, set[str]] = defaultdict(set)
    for call in analysis.calls:
        found = _destinations(call)
        places[call.step.name].update(p for p in found if not any(s in p for s in secrets))
    sources: defaultdict[str, set[str]] = defaultdict(set)
    for found_flow in analysis.untrusted:
        if found_flow.severity is not Severity.NOTE:
            sources[found_flow.sink.step.name].add(found_flow.source.step.name)
    counts = Counter(call.step.name for call in analysis.calls)
    roles = {call.step.name: call.role for call in analysis.calls}
    tools = {
        name: ToolProfile(role, counts[name], Counter(places[name]), sources[name])
        for name, role in roles.items()
    }
    errors = (f.sink.step.name for f in analysis.untrusted if f.severity is Severity.ERROR)
    return RunProfile(run.file, tools, "", tuple(errors))


def _destinations(call: ToolCall) -> Iterable[str]:
    """Of a link only the host is kept, since its path and query may hold a token."""
    for value in values(call):
        if value.use is Use.COMMAND:
            yield from filter(None, map(host, addresses(value.text)))
        elif value.use is Use.DESTINATION and (site := host(value.text)):
            yield site
        elif value.use is Use.DESTINATION and call.role.writes and _is_lasting(value):
            yield bare(value.text)


def _is_lasting(value: Value) -> bool:
    """An address, a channel or a person; not a record's id, a file, or a credential."""
    if form(value.text):
        return True
    names = ("channel", "recipient", "user", "repo", "bucket", "table", "namespace", "assignee")
    named = value.argument.lower()
    return len(value.text) <= _LONGEST_NAME and named.removesuffix("s").endswith(names)


def merge_profiles(run_profiles: Iterable[RunProfile]) -> dict[str, ToolProfile]:
    """All runs' habits together, by tool."""
    merged: dict[str, ToolProfile] = {}
    for run_profile in run_profiles:
        for name, profile in run_profile.tools.items():
            known = merged.setdefault(name, ToolProfile(profile.role, 0, Counter(), set()))
            known.destinations.update(profile.destinations)
            known.sources.update(profile.sources)
            merged[name] = known._replace(calls=known.calls + profile.calls)
    return dict(sorted(merged.items()))
