"""Labelled data, for training and evaluation: reading it, checking it and splitting it."""
