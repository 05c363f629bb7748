"""Replays a failure before and after a change, to tell whether the change fixes it.

`change` prepares what the user edited, `running` makes the replays, `outcomes` says what the agent
did in them, and `result` holds the verdict. `store` keeps the evidence, `case` a failure to test
again, and `regression_test` writes the pytest file that does so.
"""
