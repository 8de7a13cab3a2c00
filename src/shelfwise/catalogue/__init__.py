"""The canonical tables that import writes, and the indexes that requests look things up in."""
