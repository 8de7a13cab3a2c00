"""What one request may hold. Each limit is well above real use."""

MAX_BODY_BYTES = 8 * 2**20
MAX_BATCH = 5_000
"""Books to predict or rerank, or feedback events."""
MAX_HISTORY = 20_000
MAX_FILTER_BOOKS = 100_000
"""Allowed or excluded books."""
MAX_N = 1_000
MAX_TEXT = 2_000
"""Characters in a title, a name, a tag or a query."""
