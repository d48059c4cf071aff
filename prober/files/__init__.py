"""Text, TOML and tables in; atomic writes out."""
