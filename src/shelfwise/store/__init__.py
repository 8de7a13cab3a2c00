"""Feast's offline and online stores, and the fast paths in and out of them."""
