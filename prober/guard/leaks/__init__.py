"""Finding samples and their answers in a text."""
