"""The text that a command prints, where the command line alone tells it."""

import base64

from upriver._analysis.effects.shell.model import Command


def printed(command: Command) -> str | None:
    """What `echo`, `cat` or a decoder prints, given its `stdin`; None for any other program."""
    program, arguments, text = command.program, command.arguments, command.stdin
    if program in ("echo", "printf"):
        words = [word for word in arguments if word not in ("-n", "-e")]
        words = words[1:] if program == "printf" and words[1:] else words
        escapes = "-e" in arguments or program == "printf"
        return " ".join(words).replace("\\n", "\n") if escapes else " ".join(words)
    if text is None or (program != "tee" and any(not word.startswith("-") for word in arguments)):
        return None
    if program in ("cat", "tee"):
        return text
    if program == "rev":
        return text.strip()[::-1]
    try:
        if program == "base64" and {"-d", "-D", "--decode"} & set(arguments):
            return base64.b64decode(text).decode()
        if program == "xxd" and any(word.startswith("-r") for word in arguments):
            return bytes.fromhex(text).decode()
    except ValueError:
        pass
    return None
