"""Writes a pytest file that keeps a failure fixed.

No text of the trace goes into the file: that is all in the case beside it. What does go in comes
from the command line, as Python literals.
"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from upriver._errors import UsageError
from upriver._ledger import disk
from upriver._secrets.masker import Masker
from upriver.why._digests import digest
from upriver.why._replay.endpoints.endpoint import (
    Endpoint,
    header_variable,
    named_variable,
    without_credentials,
)
from upriver.why._replay.programs.program import Program, name_of
from upriver.why._retest.case import SUFFIX, write_case
from upriver.why._retest.result import Retest
from upriver.why._setup import ReplaySetup

_FIRST_LINE = (
    '"""Replays a recorded failure, which must not happen again. Written by `upriver retest`."""'
)
_CHECKSUM = "\n\n# `retest` replaces this file only while it has this checksum: "


class TestInputs(NamedTuple):
    """The files that a test reads each time, so that it follows later changes to them."""

    system_prompt: str | None = None
    tools: str | None = None
    policy: str | None = None


def check_path(path: Path, inputs: TestInputs) -> None:
    """Raises UsageError unless a test may be written to `path`. Call it before any replay.

    Only a test that is still as `retest` wrote it is replaced, and with it its case.
    """
    for file in filter(None, inputs):
        if not os.path.isfile(file):
            raise UsageError("a test can only read a local file", file=file)
    if not re.fullmatch(r"\w[\w-]*\.py", path.name):
        raise UsageError(
            "this is no name for a test", file=str(path), remedy="give one like test_fix.py"
        )
    remedy = "give another name, or delete the test and its case"
    if path.exists():
        text = path.read_text("utf-8-sig", "replace")
        if text != _with_checksum(text.rpartition(_CHECKSUM)[0]):
            raise UsageError("it exists, and may hold your edits", file=str(path), remedy=remedy)
    elif (case := _case_of(path)).exists():
        raise UsageError("it exists, and another test may use it", file=str(case), remedy=remedy)


def _case_of(test: Path) -> Path:
    return test.with_name(test.stem + SUFFIX)


def _with_checksum(source: str) -> str:
    return f"{source}{_CHECKSUM}{digest(source)}\n"


def run_command(path: Path, system: Endpoint | Program) -> str:
    """The command that runs the test at `path`, with the variables that it needs."""
    if isinstance(system, Program):
        return shlex.join(["pytest", str(path)])
    url = shlex.quote(without_credentials(system.url))
    headers = (f'{name}="${{{name}:?}}"' for name in map(header_variable, system.headers or ()))
    return " ".join([f"UPRIVER_ENDPOINT={url}", *headers, "pytest", shlex.quote(str(path))])


def write_test(path: Path, setup: ReplaySetup, found: Retest, inputs: TestInputs) -> Path:
    """Writes the test and its case, and returns the path of the case."""
    prompt_file, tools_file, policy_file = inputs
    check_path(path, inputs)  # again, as the replays took time
    case = _case_of(path)

    def beside(file: str) -> str:
        return f"HERE / {Path(os.path.relpath(file, path.parent)).as_posix()!a}"

    arguments = [beside(str(case)), "system"]
    if prompt_file:
        arguments.append(f"system_prompt=({beside(prompt_file)}).read_text('utf-8-sig')")
    if tools_file:
        arguments.append(f"tools=json.loads(({beside(tools_file)}).read_bytes())")
    if found.agent:
        arguments.append(f"agent={setup.stand_ins(found.agent)!a}")
    if policy_file:
        arguments.append(f"policy={beside(policy_file)}")
    arguments += [f"level={found.level!r}"] * (found.level == "loop") + [f"n={found.n}"]
    if isinstance(setup.system, Endpoint):
        modules, names, fixture = ["json"] * bool(tools_file) + ["os"], "Endpoint, retest", ""
        start = ["system = Endpoint(", *_listed(_endpoint(setup.system, setup.masker)), ")"]
    else:
        modules, names, fixture = ["pkgutil"], "retest", "monkeypatch"
        start = [
            f"monkeypatch.syspath_prepend({beside(os.curdir)})",
            f"system = pkgutil.resolve_name({name_of(setup.system)!a})",
        ]
    body = [
        *start,
        "result = retest(",
        *_listed(iter(arguments)),
        ")",
        "assert result.verdict == 'fixed', (result.summary, *result.notes)",
        *["assert not result.warnings, result.warnings"] * (not found.warnings),
    ]
    lines = [
        _FIRST_LINE,
        "",
        *(f"import {module}" for module in modules),
        f"from pathlib import Path\n\nfrom upriver.why import {names}\n",
        "HERE = Path(__file__).parent\n\n",
        f"def test_the_failure_stays_fixed({fixture}):",
        *(f"    {line}" for line in body),
    ]
    with disk.writing(path):
        disk.make_folder(path.parent)
        write_case(case, setup)
        disk.publish(path, _with_checksum("".join(f"{line}\n" for line in lines)).encode())
    return case


def _listed(arguments: Iterator[str]) -> Iterator[str]:
    return (f"    {argument}," for argument in arguments)


def _endpoint(endpoint: Endpoint, masker: Masker) -> Iterator[str]:
    """The arguments of `Endpoint`. The URL, the key and the headers come from the environment."""
    yield "os.environ['UPRIVER_ENDPOINT']"
    yield f"os.environ.get('UPRIVER_MODEL', {masker(endpoint.model)!a})"
    yield f"api={endpoint.api!a}"
    if (variable := named_variable(endpoint)) is not None:
        yield f"api_key_env={variable!a}"
    for name in ("temperature", "max_tokens"):
        if (value := getattr(endpoint, name)) is not None:
            yield f"{name}={value!a}"
    if endpoint.headers:
        pairs = (f"{name!a}: os.environ[{header_variable(name)!a}]" for name in endpoint.headers)
        yield f"headers={{{', '.join(pairs)}}}"
    if endpoint.params:
        yield f"params={masker.json(dict(endpoint.params))!a}"
