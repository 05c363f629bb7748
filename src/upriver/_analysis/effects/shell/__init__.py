"""Parses a shell command line into the simple commands that it runs. Nothing is run."""

from functools import lru_cache

from upriver._analysis.effects.shell.model import Command, Redirect, Script

__all__ = ["Command", "Redirect", "Script", "parse_shell"]


@lru_cache(maxsize=256)
def parse_shell(text: str) -> Script:
    """The commands of `text`. Past a limit of `parser`, the script is not `complete`."""
    from upriver._analysis.effects.shell.parser import parse

    return parse(text)
