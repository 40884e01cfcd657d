"""Tasks: reading, tokenising and batching."""
