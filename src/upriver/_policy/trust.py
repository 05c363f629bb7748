"""Which policies the hook applies, and the record of the project policies that a person trusts.

A cloned repository brings its own policy, and an agent can write one. So until a person trusts the
file as it is, it can add objections and take none away. A record is a file in the state folder,
named after the policy's path: `{"upriver_trust": 1, "file": PATH, "sha256": OF_ITS_TEXT}`.
"""

import json
import os
from hashlib import sha256
from pathlib import Path

from msgspec import structs

from upriver._folders import state_folder
from upriver._policy.reading import parse_policy, policy_text, read_policy, user_policy
from upriver._policy.schema import Policy, merged


def hook_policies(given: str | None, project: str | None) -> tuple[list[Policy], bool]:
    """The policies that a call must pass, and whether they leave out a part of the project's.

    `given` is the file of `--policy`, which takes the place of the `project`'s.
    """
    user = user_policy()
    if given or not project:
        return [merged(user, read_policy(given)) if given else user], False
    text = policy_text(project)
    own = parse_policy(text, project)
    if _is_trusted(project, text):
        return [merged(user, own)], False
    guard = structs.replace(own.guard, mode=None) if own.guard.mode == "observe" else own.guard
    rules = merged(user, Policy(forbid=own.forbid, guard=guard))
    # A role can make the guard stricter for one call and laxer for another, so both are tried.
    errors = {rule: own.severity[rule] for rule in own.severity if own.severity[rule] == "error"}
    roles = Policy(sources=own.sources, sinks=own.sinks, tools=own.tools, severity=errors)
    policies = [rules] if roles == Policy() else [rules, merged(rules, roles)]
    return policies, bool(loosening_keys(own))


def loosening_keys(policy: Policy) -> list[str]:
    """The keys of `policy` that could let a call pass the guard."""
    safe = ("version", "forbid", "guard", "budget", "fail_on")
    keys = [key for key, value in structs.asdict(policy).items() if value and key not in safe]
    return [*keys, "guard.mode"] if policy.guard.mode == "observe" else keys


def trust(path: str) -> Policy:
    """Records the policy in `path` as trusted, and returns it."""
    text = policy_text(path)
    policy, record = parse_policy(text, path), _record_path(path)
    record.parent.mkdir(0o700, parents=True, exist_ok=True)
    record.write_bytes(_record(path, text))
    return policy


def revoke(path: str) -> None:
    _record_path(path).unlink(missing_ok=True)


def _is_trusted(path: str, text: str) -> bool:
    record = _record_path(path)
    return record.is_file() and record.read_bytes() == _record(path, text)


def _record(path: str, text: str) -> bytes:
    fields = {"upriver_trust": 1, "file": _place(path), "sha256": sha256(text.encode()).hexdigest()}
    return json.dumps(fields).encode() + b"\n"


def _record_path(path: str) -> Path:
    return Path(state_folder(), "trusted", f"{sha256(os.fsencode(_place(path))).hexdigest()}.json")


def _place(path: str) -> str:
    """The file's own name is not resolved, or a link to a trusted policy would be trusted too."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)
