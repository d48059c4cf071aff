"""A study from a log of a model's calls: its requests are the samples, and its replies the incumbent's answers."""
