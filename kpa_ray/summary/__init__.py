"""From a table of answers to a report: reading, discovery, counts, comparisons and the page."""
