"""A case: a failure that a regression test replays.

It is a chain that holds the run with stand-ins for its secrets, and then the action to look for. So
`check` and `verify` read it too. Its name ends in `.case.jsonl`.
"""

import os
from pathlib import Path

from msgspec import structs

from upriver._errors import UsageError
from upriver._ledger.paths import StrPath
from upriver._ledger.runs import run_to_events
from upriver._ledger.writer import Chain
from upriver._model import Tool
from upriver.why._chains import ResultChain
from upriver.why._masking import mask_result
from upriver.why._replay.matching import is_action, is_answer
from upriver.why._result import Target
from upriver.why._setup import ReplaySetup

SUFFIX = ".case.jsonl"

_CASES = ResultChain("case", "case", 1, Target)


def write_case(path: Path, setup: ReplaySetup) -> None:
    """Writes the run and the action of `setup` to `path`, in place of an earlier case."""
    stand_ins, run = setup.stand_ins, setup.run
    run = structs.replace(run, messages=list(map(stand_ins.message, run.messages)))
    run, target = mask_result(run, stand_ins), mask_result(setup.target, stand_ins)
    action = run.steps[setup.run.steps.index(setup.action)]
    if not (
        is_action(target, action.name, action.arguments.text)
        or is_answer(target, action.output.text)
    ):
        cause = "no test was written: the action names a part of a secret, which a case lacks"
        raise UsageError(cause, remedy="give --match or --answer the whole secret, or none of it")
    tools = list(run.tools.values())
    if setup.tools is not None:
        others = {step.name for step in run.tool_calls if step.agent != action.agent}
        tools = [run.tools.get(name, Tool(name)) for name in sorted(others)]
        tools += (mask_result(tool, stand_ins) for tool in setup.tools)
    run.tools = {tool.name: tool for tool in tools}  # by the new names
    path.unlink(missing_ok=True)
    Chain(path.parent, path.stem).append(run_to_events(run, path.stem))
    _CASES.append(path, target, "action", ())


def target_in(trace: StrPath) -> Target | None:
    """The action of the case `trace`, or None if it is another kind of trace."""
    return _CASES.read(Path(trace)) if os.fspath(trace).endswith(SUFFIX) else None
