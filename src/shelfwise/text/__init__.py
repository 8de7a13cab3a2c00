"""Sentence embeddings: getting the pretrained model, and running it."""
