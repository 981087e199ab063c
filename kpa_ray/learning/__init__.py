"""Training without Ray: recipes, training examples, losses and the training loop."""
