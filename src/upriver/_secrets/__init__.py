"""Finds secrets, and masks or replaces them. No other package knows what a secret looks like."""
