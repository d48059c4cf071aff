"""The study file, its questions and its samples."""
