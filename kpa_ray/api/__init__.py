"""One file for each command that needs no Ray. Each reads from top to bottom."""
