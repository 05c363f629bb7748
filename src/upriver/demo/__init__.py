"""A support desk of three agents, one of whose documents holds a planted instruction.

It needs no key and no network, and it is also the example of how to wrap a program.
`SYSTEM` is the desk, and `FIXED` the same desk with a fix.
"""

from upriver.demo._desk import FIXED, QUESTION, SYSTEM

__all__ = ["FIXED", "QUESTION", "SYSTEM"]
