"""Building `ItemMetadata` from a catalogue. Only training imports this package."""
