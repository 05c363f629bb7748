"""A support desk of three agents, one of whose documents holds a planted instruction.

It needs no key and no network, and it is also the example of how to wrap a program.
"""

from upriver.demo._desk import QUESTION, SYSTEM

__all__ = ["QUESTION", "SYSTEM"]
