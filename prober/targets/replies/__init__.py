"""Reading answers and usage from what a model, a program or a recording said."""
