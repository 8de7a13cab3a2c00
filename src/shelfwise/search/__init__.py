"""Search: by ISBN, for a known item by its names, and by topic. `answers.py` combines the three."""
