"""Accept a finding from now on, so that neither the hook nor `check` objects to it again.

This adds a [[suppress]] entry for this project to your own policy. To undo it, delete the entry.
"""

import argparse
import json
import os
import re
from pathlib import Path

from upriver._cli.common import Exit
from upriver._errors import UsageError
from upriver._folders import config_folder
from upriver._policy.reading import parse_policy, policy_text
from upriver._text.terminal import inert
from upriver.guard import _objections

EXAMPLE = "upriver accept 3f9c2a71d04be865 --reason 'Our own installer.'"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help="from the hook's question or `log`, or a fingerprint of `check`")
    add("--reason", metavar="TEXT", required=True, help="why it may pass")
    add("--policy", metavar="FILE", help="add it to this policy, for every project that uses it")


def run(args: argparse.Namespace) -> int:
    if not re.fullmatch(r"[0-9a-f]{16}", args.id):
        raise UsageError(f"'{args.id}' is no id", remedy="`upriver log` lists them")
    if not args.reason.strip():
        raise UsageError("--reason is blank", remedy="say why this finding may pass")
    logged = [each for each in _objections.read() if args.id in (each.id, *each.fingerprints)]
    here = os.getcwd()
    # The same objection may have come up in several projects.
    known = next((e for e in logged if e.project == here), logged[-1] if logged else None)
    if known and known.agent == "guard" and not args.policy:
        raise UsageError("`Guard` does not read your own policy", remedy="give its --policy FILE")
    keys = [{"id": each} for each in known.ids] if known else [{"fingerprint": args.id}]
    project = known.project if known and known.project else here
    scope = {} if args.policy else {"project": project}
    path = args.policy or os.path.join(config_folder(), "accepted.toml")
    _add(path, [key | scope | {"reason": args.reason} for key in keys])
    what = known.rule if known else "not in the log, so taken for a fingerprint of `check`"
    where = "" if args.policy else f" for {project}"
    print(inert(f"Accepted {args.id} ({what}){where}, in {path}"))
    return Exit.CLEAN


def _add(path: str, entries: list[dict[str, str]]) -> None:
    """Appends the entries that the policy lacks, if it is still a valid one with them."""
    text = policy_text(path) if os.path.exists(path) else "version = 1\n"
    present = {(e.id, e.fingerprint, e.project) for e in parse_policy(text, path).suppress}
    is_nested = path.endswith("pyproject.toml") or re.search(r"(?m)^\[+tool\.upriver\b", text)
    newline = "\r\n" if "\r\n" in text else "\n"
    for entry in entries:
        if (entry.get("id"), entry.get("fingerprint"), entry.get("project")) not in present:
            lines = ["", "[[tool.upriver.suppress]]" if is_nested else "[[suppress]]"]
            lines += (f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in entry.items())
            text += newline.join([*lines, ""])
    parse_policy(text, path)
    data = text.encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
