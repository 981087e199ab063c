"""The matchers that are transformers."""
