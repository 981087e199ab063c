"""Finding key points among the answers' own sentences."""
