"""Finds values and shared passages in texts."""
