"""Records and replays a user's own program.

A `program` acts only through a `session`. Behind the session is one of two backends: `recording`
for a real run, or `replay`.
"""
