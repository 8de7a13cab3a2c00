"""One file for each recommender. `recommend/registry.py` lists them."""
