"""Releases: how they are built, checked, published and rolled back."""
