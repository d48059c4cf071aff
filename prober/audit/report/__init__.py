"""An audit's results for people to read. Nothing is computed here."""
