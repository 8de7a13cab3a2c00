"""Import of files and databases into the canonical tables."""
