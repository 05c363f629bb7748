"""Write a policy from runs that you know to be good: each tool's role, its usual destinations
and the flows to expect. With it, `check` passes what is usual and is stricter on what is new.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from upriver._cli import options
from upriver._cli.common import Exit, complain
from upriver._errors import InputError, UsageError
from upriver._gate.batch import map_runs
from upriver._gate.learning import merge_profiles, profile_run
from upriver._policy import Policy, load_policy
from upriver._report.policy import is_learned, render

EXAMPLE = "upriver learn good-runs/ --out upriver.toml"


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_paths(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="the policy to write")
    parser.add_argument("--force", action="store_true", help="replace FILE even if it was edited")


def run(args: argparse.Namespace) -> int:
    out = Path(args.out)
    if out.is_file() and not args.force and not is_learned(out.read_bytes()):
        cause = "it exists, and holds edits that would be lost"
        raise UsageError(cause, file=args.out, remedy="name another file, or give --force")
    # Only a policy that is named is applied, since the working folder's may be `out` itself.
    work = partial(profile_run, policy=load_policy(args.policy) if args.policy else Policy())
    profiles, errors = map_runs(args.paths, work, jobs=args.jobs, progress=sys.stderr.isatty())
    if errors:
        return options.report_unread(errors)
    for profile in profiles:
        if profile.skipped_because:
            complain(f"upriver: {profile.file}: not learned from: {profile.skipped_because}")
        for sink in dict.fromkeys(profile.errors):
            complain(f"upriver: {profile.file}: taken as good, though '{sink}' has a taint error")
    tools, runs = (
        merge_profiles(profiles),
        sum(not profile.skipped_because for profile in profiles),
    )
    if not tools:
        raise InputError("no run has a tool call with content to learn from", file=args.paths[0])
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_bytes(render(tools, runs).encode())
    print(f"wrote {args.out}: {len(tools)} tool(s) from {runs} run(s)")
    return Exit.CLEAN
