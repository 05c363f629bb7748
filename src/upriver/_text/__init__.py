"""Text and JSON helpers that know nothing of traces."""
