"""Every provider's message shape, read into one form and written back out."""
