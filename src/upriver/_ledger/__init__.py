"""Chain files and their hashes, and the signed seals that show a chain to be unchanged."""
