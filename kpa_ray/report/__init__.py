"""Pages, tables and charts. They show figures, and compute none."""
