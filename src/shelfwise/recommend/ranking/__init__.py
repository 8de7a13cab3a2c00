"""The two-stage ranker: candidates from the other models, ordered by boosted trees."""
