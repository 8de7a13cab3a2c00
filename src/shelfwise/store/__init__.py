"""Feast's offline and online stores, with bulk readers and writers for them."""
