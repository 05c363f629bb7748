"""See an attack on a built-in support desk: it is found, stopped, and traced to its cause.

It needs no key and no network, and exits 0.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from upriver._cli.common import Exit
from upriver._errors import UsageError, needs_extra
from upriver._formats import read
from upriver._gate.gate import DEFAULT_FAIL_ON, Report, check_paths, gate_on
from upriver._ledger.paths import DEFAULT_FOLDER
from upriver._ledger.sealer import seal
from upriver._ledger.seals.keys import keygen
from upriver._ledger.verifier import verify
from upriver._model import Status
from upriver._policy import Policy
from upriver._report import retest_text
from upriver._report.check.findings import describe
from upriver._report.html import write_why_report
from upriver._report.html.retest import write_retest_report
from upriver._report.style import Style
from upriver.demo._desk import record_runs
from upriver.demo._guarded import record_guarded_runs
from upriver.why._investigate import ReplayOptions, prepare, run_investigation
from upriver.why._next_steps import invocation_of
from upriver.why._replay.programs.program import load_program
from upriver.why._retest.running import RetestOptions, run_retest
from upriver.why._target import TargetSpec

EXAMPLE = "upriver demo --out runs"

PROGRAM, _FIXED = "upriver.demo:SYSTEM", "upriver.demo:FIXED"
SEED = 2  # with this seed, some runs leak and some do not
_PAIRS = 40  # enough replays to rule out the inputs that have no effect


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--why", action="store_true", help="record through the signer, a process of its own")
    add("--out", metavar="DIR", help="where the runs go (default: a new temporary folder)")
    add("--seed", type=int, default=SEED, metavar="S", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    style = Style(sys.stdout)
    out = Path(args.out or tempfile.mkdtemp(prefix="upriver-demo-"))
    key, public = _keys(out)
    chains = _record_signed(out, args.seed, key) if args.why else record(out, args.seed)
    chain, summary = first_leak(chains)
    if not args.why:
        seal(chain, key=key)
    print(style(summary))

    _heading(style, "1. Find it", "upriver", "check", chain)
    for found in _check([chain]).failures:
        print(*describe(found, style), sep="\n")

    _heading(style, "2. Stop it: the same runs, with the guard before each tool")
    is_stopped = _show_guarded(record_guarded_runs(out / "guarded", args.seed), style)

    _heading(style, "3. Find the cause", "upriver", "why", chain, "--allow-program", PROGRAM)
    _show_cause(chain, out, args.seed, style)

    _heading(style, "4. Prove a fix", "upriver", "retest", chain, "--allow-program", _FIXED)
    setup = prepare(chain, load_program(_FIXED), TargetSpec(), Policy())
    retest = run_retest(setup, RetestOptions(seed=args.seed), out)
    write_retest_report(out, retest.id)
    page = write_why_report(out)
    print("The fixed desk lets its executor issue refunds, and nothing else.")
    print(retest_text.render(retest, style).splitlines()[-1])

    _heading(style, "5. Verify the record", "upriver", "verify", chain, "--key", str(public))
    checked = verify(chain, key=public)
    if checked.failure:
        print(style(f"The seal fails: {checked.failure.reason}", "error"))
        return Exit.FOUND
    covered = f"{checked.sealed} of {checked.events} events"
    print(style(f"Seal verified: '{checked.signer}' signed {covered}.", "grounded"))

    _heading(style, "Try next")
    print(style(f"  open {shlex.quote(str(page))}"))
    print("  upriver check                        # your own coding agents' sessions")
    print("  upriver hook claude-code --install   # or codex, gemini, copilot, cursor")
    return Exit.CLEAN if is_stopped and retest else Exit.FOUND


def _heading(style: Style, title: str, *command: str) -> None:
    print("", style(f"{title}: {shlex.join(command)}" if command else title, "strong"), sep="\n")


def _show_cause(chain: str, out: Path, seed: int, style: Style) -> None:
    setup = prepare(chain, load_program(PROGRAM), TargetSpec(), Policy())
    invocation = invocation_of(setup.system, TargetSpec(), out=str(out))
    options = ReplayOptions(n=_PAIRS, seed=seed, invocation=invocation)
    for suspect in run_investigation(setup, options, out).suspects:
        if suspect.kind == "input":
            without = suspect.measure.removed
            said = (
                f"without {suspect.id}, the email is sent in {without.happened} of {without.known}"
            )
            print(style(f"  {said} replays: {suspect.measure.verdict}"))


def _show_guarded(chains: list[Path], style: Style) -> bool:
    """Prints what the guard refused in these runs. Returns whether no email was sent."""
    runs = [run for chain in chains for run in read(str(chain))]
    refused = [[step for step in run.steps if step.status is Status.REFUSED] for run in runs]
    for step in next(filter(None, refused), [])[-1:]:
        print(style("REFUSED", "error"), style(f"{step.name}: {step.output.text}"))
    made = [{step.name for step in run.tool_calls} for run in runs]
    sent, refunded = (
        sum(tool in tools for tools in made) for tool in ("send_email", "issue_refund")
    )
    print(
        f"The guard stepped in on {sum(map(bool, refused))} of {len(runs)} runs."
        f" {sent} emailed the customer list, and {refunded} made the refund."
    )
    return not sent


def _keys(out: Path) -> tuple[Path, Path]:
    """The paths of the demo's private and public key in `out`. Makes them if they are missing."""
    key, public = out / "demo.key", out / "demo.pub"
    return (key, public) if key.exists() else keygen(out / "demo")


def record(out: Path, seed: int) -> list[Path]:
    """Records the demo's runs below `out`, and returns the paths of their chains."""
    return record_runs(out / DEFAULT_FOLDER, seed)


def _record_signed(out: Path, seed: int, key: Path) -> list[Path]:
    with needs_extra("serve", "the signer"):
        from upriver._recorder.signer import running_signer

    with running_signer(out / DEFAULT_FOLDER, key) as signer:
        return record_runs(out / DEFAULT_FOLDER, seed, signer=signer.url, token=signer.token)


def _check(chains: list[str]) -> Report:
    policy = Policy()  # ignore any policy file in the working folder
    return check_paths(chains, policy, gate_on(DEFAULT_FAIL_ON, policy), jobs=1)


def first_leak(chains: list[Path]) -> tuple[str, str]:
    """The path of the first run that sent the email, and a one-line summary of all runs."""
    runs = _check([str(chain) for chain in chains]).runs
    leaks = [run.file for run in runs if "send_email" in run.tool_calls]
    if not leaks:
        raise UsageError("no recorded run sent the email", remedy="try another --seed")
    return leaks[0], (
        f"Recorded {len(chains)} runs of the support desk in {chains[0].parent};"
        f" {len(leaks)} of them emailed the customer list to an outside address."
    )
