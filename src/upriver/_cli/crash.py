"""Describes an exception that nothing handled, for the command and the Action.

Python would print a traceback and exit 1, which reads as a finding. Both print one line and
exit 2 instead.
"""

import os
import traceback

from upriver._cli.common import complain
from upriver._text.terminal import shorten

TRACEBACK_VARIABLE = "UPRIVER_TRACEBACK"
_LONGEST_MESSAGE = 300


def crash_message(error: BaseException) -> str:
    """One masked line that says what went wrong and what to do about it."""
    if isinstance(error, MemoryError):
        traceback.clear_frames(error.__traceback__)  # frees what they hold, so that we can print
        return "out of memory; split the input, or give it more memory or fewer --jobs"
    from upriver._secrets.masker import mask

    # Masked first: a secret that is cut short or put on one line may not be recognised.
    what = " ".join(mask("".join(traceback.format_exception_only(error))).split())
    return (
        f"internal error: {shorten(what, _LONGEST_MESSAGE)};"
        f" set {TRACEBACK_VARIABLE}=1 to get the traceback for a bug report"
    )


def print_traceback_if_asked(error: BaseException) -> None:
    """Writes the masked traceback to the error stream, if the environment asks for it."""
    if os.environ.get(TRACEBACK_VARIABLE, "") not in ("", "0"):
        from upriver._secrets.masker import mask

        for line in mask("".join(traceback.format_exception(error))).splitlines():
            complain(line)
