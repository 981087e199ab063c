"""The page that `evaluate --report` writes."""
