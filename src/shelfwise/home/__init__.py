"""The home folder and its releases."""
