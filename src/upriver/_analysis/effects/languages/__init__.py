"""A reader for each language but shell. Each yields effects, and the code that it finds inside."""
