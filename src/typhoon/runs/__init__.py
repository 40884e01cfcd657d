"""One run: its identity, its two phases and its record."""
