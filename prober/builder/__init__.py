"""Building a corpus label-first: plan, write, screen, review blind, and account for every item."""
