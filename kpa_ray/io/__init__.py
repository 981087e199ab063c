"""Bytes to tables and back, and outputs that appear whole. Nothing here knows of key points."""
