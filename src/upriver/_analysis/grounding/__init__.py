"""Whether the final answer rests on tool results that worked."""
