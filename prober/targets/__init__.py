"""Whatever answers a sample: build the request, read the reply, classify the failure."""
