"""Whether each reply to the user agrees with the calls behind it.

`turns` finds the replies, and `answers` reads their sentences. `failures` says how each degraded
result was resolved, by what `work` knows of a call. `verdict` then holds each reply against the
checks (`check_claims`), the actions (`action_claims`) and the reads (`value_claims`) that failed.
`missing_calls` and `unrun_checks` find the claims that no call stands behind, and `gamed_checks`
those that rest on a changed check. `replies` keeps the first objection to each reply.
"""
