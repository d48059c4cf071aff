"""What each experiment shows, worked out from the stored answers."""
