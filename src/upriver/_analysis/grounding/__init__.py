"""Whether each reply to the user agrees with the calls behind it.

`turns` finds the replies, and `answers` reads their sentences. `failures` says how each degraded
result was resolved, by what `work` knows of a call. `verdict` then holds each reply against the
checks (`check_claims`), the actions (`action_claims`) and the reads (`value_claims`) that failed.
`missing_calls` needs no failure: it finds the claims that no call stands behind.
"""
