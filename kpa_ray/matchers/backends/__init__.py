"""The tuned arithmetic with which a loaded encoder scores."""
