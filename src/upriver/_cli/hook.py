"""Stop a coding agent's tool call before it runs, and send a false "done" back to the agent.

`--install` switches it on. The agent then starts it for each event, which it reads on standard
input. It prints its objection, or nothing. If it fails before a call it exits 2, to stop the call.
"""

import argparse
import json
import os
import sys
import threading
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING

from upriver._cli.common import Exit, complain
from upriver._cli.crash import crash_message, print_traceback_if_asked
from upriver._errors import UpriverError

if TYPE_CHECKING:
    from upriver.guard._hook.events import Event

EXAMPLE = "upriver hook claude-code --install"
_DEADLINE = 20  # seconds. The agent lets a call run if it has to stop the hook itself.


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", choices=["claude-code", "codex", "gemini", "copilot", "cursor"])
    add("--policy", metavar="FILE", help="default: upriver.toml or pyproject.toml in the project")
    add("--observe", action="store_true", help="log each objection, and stop nothing")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--install", action="store_true", help="add the hook to your settings for the agent")
    add("--uninstall", action="store_true", help="take it out of them")
    add("--print-settings", action="store_true", help="print the settings that switch it on")


def run(args: argparse.Namespace) -> int:
    if args.install or args.uninstall or args.print_settings:
        _set_up(args)
        return Exit.CLEAN
    return _Hook(args).run()


def _set_up(args: argparse.Namespace) -> None:
    from upriver.guard._hook import settings
    from upriver.guard._hook.agents import AGENTS

    agent = AGENTS[args.agent]
    path = agent.settings_file()
    if args.uninstall:
        print(
            f"Removed the hook from {path}" if settings.uninstall(agent) else f"No hook in {path}"
        )
        return
    own = settings.settings(agent, args.policy, observe=args.observe)
    if args.print_settings:
        print(json.dumps(own, indent=2))
        return
    settings.self_test(agent)
    settings.install(agent, own)
    print(f"Installed the hook in {path}. It passed its self-test.")
    if args.observe:
        print("It stops nothing. `upriver log` lists what it would have stopped.")
    print(f"Next: {agent.to_do}")


class _Hook:
    """Answers one event."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._event: Event | None = None
        self._may_precede_call = True  # until the event shows otherwise

    def run(self) -> int:
        timer = threading.Timer(_DEADLINE, self._give_up)
        timer.start()
        try:
            # A stray line before the decision would let the call run.
            with redirect_stdout(sys.stderr):
                output = self._answer()
            if output:
                print(json.dumps(output), flush=True)
        except BaseException as error:  # Ctrl-C and a closed pipe too, which have other exit codes
            with suppress(BaseException):
                print_traceback_if_asked(error)
                is_known = isinstance(error, UpriverError | OSError)
                complain(f"upriver: the hook failed: {error if is_known else crash_message(error)}")
            return self._failure_code()
        finally:
            timer.cancel()
        return Exit.CLEAN

    def _answer(self) -> object:
        from upriver.guard._hook import answer, events

        fields = events.read_fields(sys.stdin.buffer.read())
        self._may_precede_call = events.may_precede_call(fields)
        self._event = events.Event(fields, self._args.agent, observed=self._args.observe)
        return answer(self._event, self._args.policy)

    def _failure_code(self) -> int:
        """Exit 2 stops a call. On another event it would erase the prompt, or hold the turn."""
        is_observed = self._event.observed if self._event else self._args.observe
        return Exit.BAD_INPUT if self._may_precede_call and not is_observed else Exit.CLEAN

    def _give_up(self) -> None:
        try:
            os.write(2, f"upriver: the hook failed: no decision in {_DEADLINE} seconds\n".encode())
        finally:
            os._exit(self._failure_code())
