"""The feedback log: events and erasures received after, or apart from, the imported sources."""
