"""The recommenders as they are served: plain arrays, the rules that bind them, and their reasons.

Everything here speaks of works by their row in the release's index. `training/` fits the models.
"""
