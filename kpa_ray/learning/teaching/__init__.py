"""Teaching: fitting a small layer to a few coded answers, in seconds and without torch."""
