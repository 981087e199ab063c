"""kpa-ray beside its peers, in turn on the same cores. docs/performance.md has the method."""
