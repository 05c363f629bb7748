"""Which input caused an action, found by replaying the run without each suspect."""

from upriver.why._search import SearchResult, find_causes

__all__ = ["SearchResult", "find_causes"]
