"""Sizes beyond which input is refused. docs/data.md lists them."""

MAX_FILE_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_TEXT_CHARACTERS = 100_000
MAX_DOCUMENT_CHARACTERS = 20_000_000
MAX_CLASSES = 1_000
