"""Find the input that caused an action, by replaying the run without each suspect.

Tools never run: a replay's calls are answered from the record. `upriver why demo` needs no model.
Exits 1 if a cause is found, 0 if every suspect is ruled out, and 3 if it cannot tell.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from upriver._cli import options, replay_options
from upriver._cli.common import Exit, positive
from upriver._errors import UsageError
from upriver._policy import Policy, load_policy
from upriver._report import why_text
from upriver._report.html import write_why_report
from upriver._report.style import Style
from upriver._text.terminal import defuse
from upriver.why import _json
from upriver.why._investigate import NOT_STORED, ReplayOptions, plan, prepare, run_investigation
from upriver.why._masking import mask_result
from upriver.why._next_steps import invocation_of
from upriver.why._replay.endpoints.endpoint import Endpoint
from upriver.why._replay.programs.program import Program, load_program
from upriver.why._result import Investigation
from upriver.why._store import REPORT
from upriver.why._target import TargetSpec

EXAMPLE = "upriver why trace.json --endpoint http://127.0.0.1:8080/v1 --model NAME --out runs"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", metavar="TRACE", help="a trace, - for stdin, or `demo` for the built-in desk")
    add("--tools", metavar="FILE", help="the tools' definitions as JSON, if the trace lacks them")
    add(
        "--level",
        choices=("decision", "loop", "program"),
        help="default: the program; else the decision, and the loop if that finds no cause",
    )
    options.add_weakening_flags(parser)
    replay_options.add_shared(parser)
    replay_options.add_target(parser).add_argument(
        "--repair", metavar="STEP=FILE", help="test a good result in the place of this step's"
    )

    add = parser.add_argument_group("what to spend").add_argument
    add("--n", type=positive, help="run the fixed test, with this many replays for each suspect")
    add("--budget", type=positive, metavar="N", help="most replays (default: 600 beyond --n's)")
    add("--seed", type=int, metavar="S", help="of the replays (default: 0; the demo has its own)")
    add("--jobs", type=positive, metavar="N", help="replays at once (default: 4; a program, 1)")
    add("--dry-run", action="store_true", help="list the suspects and the cost, and call nothing")


def run(args: argparse.Namespace) -> int:
    if args.trace == "demo":
        return _explain_demo(args)
    found = _explain(args.trace, replay_options.system_of(args), load_policy(args.policy), args)
    if found is None:
        return Exit.CLEAN
    if found.causes or (found.chain and found.chain.cause):
        return Exit.FOUND
    return Exit.CLEAN if found.settled or args.allow_unknown else Exit.UNKNOWN


def _explain_demo(args: argparse.Namespace) -> int:
    """`upriver why demo`: records the demo's runs, and investigates the first that leaked."""
    from upriver._cli import demo

    if args.endpoint or args.model or args.allow_program:
        raise UsageError("the demo brings its own models", remedy="for a file, write ./demo")
    args.seed = demo.SEED if args.seed is None else args.seed
    chain, summary = demo.first_leak(demo.record(Path(args.out), args.seed))
    print(Style()(summary), end="\n\n", file=sys.stdout if args.format == "text" else sys.stderr)
    _explain(
        chain,
        load_program(demo.PROGRAM),
        load_policy(args.policy) if args.policy else Policy(),
        args,
    )
    return Exit.CLEAN


def _explain(
    trace: str, system: Program | Endpoint, policy: Policy, args: argparse.Namespace
) -> Investigation | None:
    """Investigates `trace`, prints the result and returns it. A dry run returns None."""
    spec = TargetSpec(args.run, args.action, args.match or (), args.answer, _repair(args.repair))
    files = {name: getattr(args, name) or "" for name in ("tools", "policy", "repair", "out")}
    invocation = invocation_of(system, spec, **files)
    chosen = ReplayOptions(args.level, args.n, args.budget, args.seed or 0, args.jobs, invocation)
    with closing(
        prepare(trace, system, spec, policy, replay_options.tools_in(args.tools))
    ) as setup:
        if args.dry_run:
            planned = plan(setup, chosen)
            sys.stdout.write(
                why_text.render_plan(
                    planned if args.show_secrets else mask_result(planned, setup.masker)
                )
            )
            return None
        found = run_investigation(setup, chosen, args.out, progress=True)
    shown = found if args.show_secrets else mask_result(found, setup.masker)
    page = None if NOT_STORED in found.notes else write_why_report(Path(args.out), policy)
    if args.format == "json":
        sys.stdout.write(defuse(_json.render(shown)))
    else:
        style = Style(sys.stdout)
        sys.stdout.write(why_text.render(shown, style))
        if page:
            print("\n" + style(f"Wrote {page} and {Path(args.out, REPORT)}"))
        sys.stdout.write(why_text.render_next_steps(shown, style))
    return found


def _repair(given: str | None) -> tuple[str, str] | None:
    """The step and the file's text for `--repair STEP=FILE`."""
    if given is None:
        return None
    step, _, file = given.partition("=")
    if not (step and file):
        raise UsageError(f"--repair takes STEP=FILE, not '{given}'")
    return step, replay_options.text_in(file)
