"""The run folder, the only hand-over between running and scoring."""
