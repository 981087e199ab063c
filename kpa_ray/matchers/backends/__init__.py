"""Faster implementations of an encoder's layers, used for scoring only."""
