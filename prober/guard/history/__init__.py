"""Scanning an archive of past runs."""
