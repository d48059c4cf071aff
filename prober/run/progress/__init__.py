"""What an operator sees of a run: bars, the log and the status."""
