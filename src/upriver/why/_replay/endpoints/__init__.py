"""Replays one agent against a model server.

`conversation` gets the prompt from the trace, `pasted` finds documents inside its messages, and
`tools` gets the tools. `apis` turns them into a request, `client` sends it to the `endpoint`, and
`replay` runs the tool loop.
"""
