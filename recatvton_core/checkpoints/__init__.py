"""Checkpoint formats, the catalogue of released weights, and their download."""
