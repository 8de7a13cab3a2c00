"""Live events and erasures: the part of the truth that is not in a source."""
