"""The error analysis behind `evaluate --report`, as one HTML page."""
