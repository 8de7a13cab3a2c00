"""Recommendation: the models, the two-stage ranker over them, and the rules that lists follow.

Works and readers are identified by their rows in the release's index.
"""
