"""Starting or joining Ray, sizing workers, and bringing models and files to them."""
