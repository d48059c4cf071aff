"""HTTP APIs, one file a protocol, and what they share."""
