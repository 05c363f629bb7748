"""`inspect`: each run's format and gaps, then the tools of all runs together."""

from collections.abc import Iterator, Sequence

from upriver._analysis.effects.roles import ToolRole
from upriver._gate.inspection import Inspection
from upriver._model import Capture, FileError
from upriver._report.check.json import document
from upriver._text.terminal import inert


def as_text(inspections: Sequence[Inspection]) -> str:
    lines = [line for found in inspections for line in _run(found)]
    tools = _tools(inspections)
    width = min(max(map(len, tools), default=0), 40)
    lines.append("tools:" if tools else "tools: none")
    for name, (role, calls) in tools.items():
        lines.append(f"  {name:{width}}  {', '.join(role.names):14} {calls:4} call(s)  {role.why}")
    if tools:
        lines += [
            "",
            "To correct a role, add a line under [tools] in upriver.toml:",
            '  TOOL = { role = "sink" }  # source, sink, shell, sanitizer, trusted, or a list',
        ]
    return "".join(f"{inert(line)}\n" for line in lines)


def _run(found: Inspection) -> Iterator[str]:
    yield f"{found.file} (run {found.run})"
    yield f"  format:    {found.container}"
    yield f"  producer:  {found.producer or 'not recognised'}"
    yield f"  steps:     {', '.join(f'{count} {kind}' for kind, count in found.steps.items())}"
    lost = [
        f"{part} {capture}"
        + (f" ({counts[capture]} of {counts.total()})" if counts.total() > 1 else "")
        for part, counts in found.content.items()
        for capture in (Capture.ABSENT, Capture.CUT)
        if counts[capture]
    ]
    yield f"  content:   {', '.join(lost) or 'complete'}"
    able = [name for name, cause in found.detectors.items() if not cause]
    yield f"  can run:   {', '.join(able) or 'nothing'}"
    for cause in dict.fromkeys(filter(None, found.detectors.values())):
        names = ", ".join(name for name, reason in found.detectors.items() if reason == cause)
        yield f"  cannot:    {names}: {cause}"
    yield ""


def _tools(inspections: Sequence[Inspection]) -> dict[str, tuple[ToolRole, int]]:
    tools: dict[str, tuple[ToolRole, int]] = {}
    for found in inspections:
        for name, (role, calls) in found.tools.items():
            known, before = tools.get(name, (role, 0))
            tools[name] = known, before + calls
    return dict(sorted(tools.items()))


def as_json(inspections: Sequence[Inspection], errors: Sequence[FileError]) -> str:
    runs = [
        {
            "file": found.file,
            "run": found.run,
            "format": found.container,
            "producer": found.producer or None,
            "steps": found.steps,
            "content": {
                part: {capture: counts[capture] for capture in Capture}
                for part, counts in found.content.items()
            },
            "can_run": [name for name, cause in found.detectors.items() if not cause],
            "not_checked": [
                {"detector": name, "reason": cause}
                for name, cause in found.detectors.items()
                if cause
            ],
        }
        for found in inspections
    ]
    tools = [
        {"name": name, "role": role.names, "why": role.why, "calls": calls}
        for name, (role, calls) in _tools(inspections).items()
    ]
    unread = [{"file": error.file, "message": error.message} for error in errors]
    return document({"runs": runs, "tools": tools, "errors": unread})
