"""The functions that compute feature views from the catalogue tables."""
