"""What a target had in front of it, and how that is stored."""
