"""Combining several matchers, the ensemble's members, into one score."""
