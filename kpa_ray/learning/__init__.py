"""Recipes, label strategies, losses and the training loop. Nothing here knows of Ray."""
