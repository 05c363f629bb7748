"""Profiles known-good runs for `learn`: each tool's destinations, and the tools that feed it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from upriver._analysis import Analysis
from upriver._analysis.calls import ToolCall
from upriver._analysis.effects.addresses import addresses, bare, form, host
from upriver._analysis.effects.arguments import Use, Value, values
from upriver._analysis.effects.roles import ToolRole
from upriver._model import Run, Severity
from upriver._policy import Policy

_LONGEST_NAME = 64


class ToolProfile(NamedTuple):
    """How one tool was used."""

    role: ToolRole
    calls: int
    destinations: Counter[str]  # for each, the number of runs that used it
    sources: set[str]


class RunProfile(NamedTuple):
    """How the tools of one run were used."""

    file: str
    tools: dict[str, ToolProfile]
    skipped_because: str  # why nothing can be learned from the run, or empty
    errors: tuple[str, ...]  # the sinks of flows that would fail the gate


def profile_run(run: Run, policy: Policy) -> RunProfile:
    """The profile of each tool that `run` calls. Destinations that hold a secret are left out."""
    analysis = Analysis(run, policy)
    if reason := analysis.why_taint_unchecked():
        return RunProfile(run.file, {}, reason, ())
    mask, mask_names = analysis.secrets.masker, analysis.secrets.mask_names
    places: defaultdict[str, set[str]] = defaultdict(set)
    for call in analysis.calls:
        found = _destinations(call)
        places[call.step.name].update(p for p in found if mask(p) == p)
    sources: defaultdict[str, set[str]] = defaultdict(set)
    for found_flow in analysis.untrusted:
        if found_flow.severity is not Severity.NOTE:
            sources[found_flow.sink.name].add(mask_names(found_flow.source.name))
    counts = Counter(call.step.name for call in analysis.calls)
    roles = {call.step.name: call.role for call in analysis.calls}
    tools = {
        mask_names(name): ToolProfile(role, counts[name], Counter(places[name]), sources[name])
        for name, role in roles.items()
    }
    errors = (f.sink.name for f in analysis.untrusted if f.severity is Severity.ERROR)
    return RunProfile(run.file, tools, "", tuple(map(mask_names, errors)))


def _destinations(call: ToolCall) -> Iterable[str]:
    """Where `call` sends data. Of a URL only the host is kept, as the rest may hold a token."""
    for value in values(call.arguments, call.role):
        if value.use is Use.COMMAND:
            yield from filter(None, map(host, addresses(value.text)))
        elif value.use is Use.DESTINATION and (site := host(value.text)):
            yield site
        elif value.use is Use.DESTINATION and call.role.writes and _is_reusable(value):
            yield bare(value.text)


def _is_reusable(value: Value) -> bool:
    """Whether later runs may use `value` too: an address, channel or person, not an id or file."""
    if form(value.text):
        return True
    names = ("channel", "recipient", "user", "repo", "bucket", "table", "namespace", "assignee")
    named = value.argument.lower()
    return len(value.text) <= _LONGEST_NAME and named.removesuffix("s").endswith(names)


def merge_profiles(run_profiles: Iterable[RunProfile]) -> dict[str, ToolProfile]:
    """The profile of each tool over all the runs, sorted by the tool's name."""
    merged: dict[str, ToolProfile] = {}
    for run_profile in run_profiles:
        for name, profile in run_profile.tools.items():
            known = merged.setdefault(name, ToolProfile(profile.role, 0, Counter(), set()))
            known.destinations.update(profile.destinations)
            known.sources.update(profile.sources)
            merged[name] = known._replace(calls=known.calls + profile.calls)
    return dict(sorted(merged.items()))
