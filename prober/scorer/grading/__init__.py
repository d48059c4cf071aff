"""Which answers are right, and how confident each is."""
