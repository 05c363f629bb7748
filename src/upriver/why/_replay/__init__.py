"""Runs an agent again from its record, with some of its inputs removed or changed."""
