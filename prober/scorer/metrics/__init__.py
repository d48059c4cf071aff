"""The figures of one target."""
