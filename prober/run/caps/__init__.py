"""What a run spends, and the caps on it."""
