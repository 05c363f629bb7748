"""Chain files, their hashes, and the seals and keys that vouch for them."""
