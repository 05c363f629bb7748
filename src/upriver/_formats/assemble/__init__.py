"""From spans or messages to a run: put them in order, pair calls with results, join traces."""
