"""What a seal is made of: a Merkle tree, the checkpoint that names its root, and a key."""
