"""What `summarize` and `recount` write for people to read."""
