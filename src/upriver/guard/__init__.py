"""Stops a tool call before it runs. `upriver.Guard` decides; each module here adapts a framework.

`_conversation` reads the new messages into a run. `_grader` gives that run's steps to the engines
that `check` uses, and `_decision` words what they find. `_hook` is the guard in a coding agent,
and `_objections` the log of what either objected to.
"""
