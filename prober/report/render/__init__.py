"""Drawing tables, charts and pages."""
