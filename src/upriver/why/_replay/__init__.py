"""Runs an agent again with some of its recorded inputs removed or changed.

`replayer` is the interface. `endpoint_replay` implements it with `conversation` (what to send) and
`endpoint` (the HTTP client). `program_replay` implements it for a user's `program`, which acts
through a `session` and is recorded by `recording`. Both apply `edits`, answer tool calls from the
`tape`, and report to an `observer`, which looks for the action with `matching`.
"""
