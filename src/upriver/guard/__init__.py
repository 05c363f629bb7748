"""Stops a tool call before it runs. `upriver.Guard` decides; each module here adapts a framework.

`_conversation` reads the new messages into a run. `_grader` gives that run's steps to the engines
that `check` uses, and `_decision` words what they find. `_claude_code` is the hook.
"""
