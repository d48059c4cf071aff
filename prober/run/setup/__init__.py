"""Everything before the first request: checks, estimates, the folder, and what is already answered."""
