"""A candidate against its incumbent: tests, gates, thresholds and the decision."""
