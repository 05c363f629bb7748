"""Decides which replays to run, and what their outcomes show.

`experiment` directs the work and `runner` runs the replays. Suspects are tested by `adaptive`
(guided by `belief`) or by the fixed test in `statistics`. `entry_point` then finds the model call
at which a cause entered.
"""
