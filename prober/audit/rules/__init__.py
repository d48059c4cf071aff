"""Mechanical rules: their file, where they fire, and how a violation is planted. Nothing here needs a model."""
