"""Answers one event of `upriver hook`. The agent waits for it, so imports come late."""

import os
import sys
import threading
from contextlib import redirect_stdout, suppress
from typing import TYPE_CHECKING

from upriver.guard._hook_client import ask

if TYPE_CHECKING:
    from upriver.guard._hook.events import Event

AGENTS = ("claude-code", "codex", "gemini", "copilot", "cursor")
_DEADLINE = 25  # seconds. The agent lets a call run if it has to stop the hook itself.
_STOP_CALL = 2  # an exit code


def installed_hook(words: list[str]) -> "Hook | None":
    """The hook, if `words` are a command line as `--install` writes it. It uses the server."""
    observe = words[-1:] == ["--observe"]
    match words[:-1] if observe else words:
        case ["hook", agent] if agent in AGENTS:
            return Hook(agent, None, observe=observe, uses_server=True)
        case ["hook", agent, "--policy", file] if agent in AGENTS and os.path.isabs(file):
            return Hook(agent, file, observe=observe, uses_server=True)
    return None


class Hook:
    """Reads the event on standard input, and prints the answer."""

    def __init__(
        self, agent: str, policy_file: str | None, *, observe: bool, uses_server: bool = False
    ) -> None:
        self._agent, self._policy_file = agent, policy_file
        self._observe, self._uses_server = observe, uses_server
        self._event: Event | None = None
        self._may_precede_call = True  # until the event shows otherwise

    def run(self) -> int:
        timer = threading.Timer(_DEADLINE, self._give_up)
        timer.start()
        try:
            # A stray line before the decision would let the call run.
            with redirect_stdout(sys.stderr):
                output = self._output()
            if output:
                print(output, flush=True)
        except BaseException as error:  # Ctrl-C and a closed pipe too, which have other exit codes
            with suppress(BaseException):
                _report(error)
            return self._failure_code()
        finally:
            timer.cancel()
        return 0

    def _output(self) -> str:
        data, token = sys.stdin.buffer.read(), os.urandom(6).hex()
        words = [self._agent, self._policy_file or "", "observe" if self._observe else "", token]
        if self._uses_server and (output := ask(words, data)) is not None:
            return output
        from upriver.guard._hook import events, output_for

        fields = events.read_fields(data)
        self._may_precede_call = events.may_precede_call(fields)
        self._event = events.Event(fields, self._agent, observed=self._observe, token=token)
        return output_for(self._event, self._policy_file)

    def _failure_code(self) -> int:
        """Exit 2 stops a call. On another event it would erase the prompt, or hold the turn."""
        is_observed = self._event.observed if self._event else self._observe
        return _STOP_CALL if self._may_precede_call and not is_observed else 0

    def _give_up(self) -> None:
        try:
            os.write(2, f"upriver: the hook failed: no decision in {_DEADLINE} seconds\n".encode())
        finally:
            os._exit(self._failure_code())


def _report(error: BaseException) -> None:
    from upriver._cli.common import complain
    from upriver._cli.crash import crash_message, print_traceback_if_asked
    from upriver._errors import UpriverError

    print_traceback_if_asked(error)
    is_known = isinstance(error, UpriverError | OSError)
    complain(f"upriver: the hook failed: {error if is_known else crash_message(error)}")
