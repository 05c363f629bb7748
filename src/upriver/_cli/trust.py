"""Let the hook apply all of a project's policy, for as long as the file stays as it is now.

Until then the hook applies only what makes it stricter. Read the file before you trust it.
"""

import argparse

from upriver._cli.common import Exit
from upriver._errors import UsageError
from upriver._policy.trust import loosening_keys, revoke, trust
from upriver._text.terminal import inert
from upriver.guard._hook import project_policy

EXAMPLE = "upriver trust"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default="", metavar="DIR", help="the project (default: this folder)"
    )
    parser.add_argument("--revoke", action="store_true", help="stop trusting its policy")


def run(args: argparse.Namespace) -> int:
    if not (path := project_policy(args.folder)):
        remedy = "give the folder that has upriver.toml, or [tool.upriver] in pyproject.toml"
        raise UsageError("there is no policy here", file=args.folder or ".", remedy=remedy)
    if args.revoke:
        revoke(path)
        print(inert(f"{path} is no longer trusted"))
    else:
        keys = ", ".join(loosening_keys(trust(path))) or "nothing more"
        print(inert(f"{path} is trusted until it changes; the hook now applies: {keys}"))
    return Exit.CLEAN
