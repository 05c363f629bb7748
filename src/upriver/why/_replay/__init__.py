"""Runs an agent again with some of its recorded inputs removed or changed.

`replayer` is the interface, which `endpoints` and `programs` each implement. Both apply `edits`,
answer tool calls from the `tape`, and report to an `observer`, which looks for the action with
`matching`.
"""
