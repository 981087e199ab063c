"""Answers and codebooks: from a table's columns to texts that are paired for scoring."""
