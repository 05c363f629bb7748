"""Prove a fix: replay a failure as recorded, and again with a new prompt, new tools or new code.

Tools never run: a replay's calls are answered from the record.
Exits 0 if it is fixed, 1 if it still happens, and 3 if it cannot tell.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from upriver._cli import replay_options
from upriver._cli.common import Exit, complain, positive
from upriver._errors import UsageError
from upriver._policy import load_policy
from upriver._report import retest_text
from upriver._report.html.retest import write_retest_report
from upriver._report.style import Style
from upriver._text.terminal import defuse
from upriver.why._masking import mask_result
from upriver.why._replay.endpoints.replay import AgentConfig
from upriver.why._retest import regression_test, store
from upriver.why._retest.running import DEFAULT_N, RetestOptions, prepare_retest, run_retest
from upriver.why._target import TargetSpec

EXAMPLE = (
    "upriver retest trace.json --endpoint http://127.0.0.1:8080/v1 --model NAME --system new.txt"
)

_EXITS = {"fixed": Exit.CLEAN, "not-fixed": Exit.FOUND, "unknown": Exit.UNKNOWN}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", metavar="TRACE", help="a trace of the failure, or - for stdin")
    add("--write-test", metavar="FILE", help="write a pytest file that keeps the failure fixed")
    add("--recorded-tools", metavar="FILE", help="the old tools as JSON, if the trace lacks them")
    add("--show-secrets", action="store_true", help="do not mask secrets")
    add = parser.add_argument_group("the change (for a program: today's code)").add_argument
    add("--system", metavar="FILE", help="the new system prompt, as plain text")
    add("--tools", metavar="FILE", help="the new tools, as a JSON list in any API's shape")
    add(
        "--agent", metavar="NAME", help="whose they are; default: the agent that they resemble most"
    )
    replay_options.add_shared(parser)
    replay_options.add_target(parser)

    add = parser.add_argument_group("how to replay").add_argument
    add("--n", type=positive, default=DEFAULT_N, help="replays on each side (default: %(default)s)")
    add(
        "--level",
        choices=("decision", "loop", "program"),
        help="start at the model call that chose the action (the default), or at the first",
    )
    add("--seed", type=int, default=0, metavar="S", help="of the replays (default: %(default)s)")
    add("--jobs", type=positive, metavar="N", help="replays at once (default: 4; a program, 1)")


def run(args: argparse.Namespace) -> int:
    system = replay_options.system_of(args)
    prompt = None if args.system is None else replay_options.text_in(args.system)
    change = AgentConfig(prompt, replay_options.tools_in(args.tools), args.agent)
    inputs = regression_test.TestInputs(args.system, args.tools, args.policy)
    if test := args.write_test and Path(args.write_test):
        if args.send_secrets:
            cause = "a test has only stand-ins for the secrets, so it must be proven on those"
            raise UsageError(cause, remedy="give --write-test without --send-secrets")
        regression_test.check_path(test, inputs)
    spec = TargetSpec(args.run, args.action, args.match or (), args.answer)
    recorded = replay_options.tools_in(args.recorded_tools)
    policy = load_policy(args.policy)
    setup, is_case = prepare_retest(args.trace, system, spec, policy, recorded, change)
    with closing(setup):
        options = RetestOptions(change, args.level, args.n, args.seed, args.jobs)
        found = run_retest(setup, options, args.out, is_case=is_case, progress=True)
    written = [write_retest_report(Path(args.out), found.id), store.chain_file(args.out, found.id)]
    if test and found.verdict == "unknown":
        complain(
            f"upriver: {test} was not written: with no verdict, it could pass and prove nothing"
        )
    elif test:
        written += [test, regression_test.write_test(test, setup, found, inputs)]
    shown = found if args.show_secrets else mask_result(found, setup.masker)
    if args.format == "json":
        sys.stdout.write(defuse(store.render(shown)))
    else:
        style = Style(sys.stdout)
        print(retest_text.render(shown, style))
        print(style(f"Wrote {', '.join(map(str, written[:-1]))} and {written[-1]}"))
        if test in written:
            print("", style("Run the test:", "strong"), sep="\n")
            print(style(regression_test.run_command(test, system)))
    return _EXITS[found.verdict]
