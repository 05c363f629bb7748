"""Decides which replays to make, and what their outcomes show."""
