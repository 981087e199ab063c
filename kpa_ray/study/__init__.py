"""A survey's stored answers and scores, and the counts that are made of them."""
