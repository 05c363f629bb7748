"""Replays one agent against a model server.

`conversation` gets the prompt and the tools from the trace, `endpoint` sends them, and `replay`
runs the tool loop.
"""
