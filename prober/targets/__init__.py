"""One file a protocol: build the request, read the reply, classify the failure."""
