"""List the guard's objections, oldest first: those that it enforced, and those it only observed."""

import argparse
import json
import os
from datetime import datetime

from upriver._cli.common import Exit
from upriver._gate.selection import select
from upriver._policy.schema import is_within
from upriver._text.terminal import inert
from upriver.guard import _objections
from upriver.guard._objections import Objection

EXAMPLE = "upriver log --project . --since 2026-03-01"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--project", metavar="DIR", help="only sessions in this folder, or below it")
    add("--since", metavar="TIME", help="only from this date or time on (default zone: UTC)")
    add("--until", metavar="TIME", help="only up to this time, or to the end of this date")
    add("--format", choices=["text", "json"], default="text")


def run(args: argparse.Namespace) -> int:
    times = select(args.since, args.until)
    found = [
        each
        for each in _objections.read()
        if times.holds(int(datetime.fromisoformat(each.time).timestamp()) * 10**9, {})
        and (args.project is None or is_within(each.project, os.path.abspath(args.project)))
    ]
    if args.format == "json":
        print(json.dumps({"decisions": [_fields(each) for each in found]}, indent=2))
        return Exit.CLEAN
    for each in found:
        action = each.action if each.enforced else f"{each.action} (observed)"
        print(inert(f"{each.time}  {each.id}  {action}  {each.rule}  {each.agent}  {each.project}"))
        print(inert(f"  {each.reason}"))
    print(f"{len(found)} objection(s), {sum(each.enforced for each in found)} enforced")
    return Exit.CLEAN


def _fields(each: Objection) -> dict[str, object]:
    return {
        "id": each.id,
        "time": each.time,
        "agent": each.agent,
        "session": each.session,
        "project": each.project,
        "tool": each.tool,
        "action": each.action,
        "enforced": each.enforced,
        "rule": each.rule,
        "reason": each.reason,
    }
