"""`prober init`: a study that runs as it is, from the bundled one or from a user's file."""
