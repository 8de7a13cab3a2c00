"""Predicting how a book will be rated, on average and by one reader."""
