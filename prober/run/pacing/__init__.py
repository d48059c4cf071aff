"""When the next request may go: an account's rate, and a target's requests in flight."""
