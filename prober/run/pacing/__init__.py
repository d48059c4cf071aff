"""When the next request may go: rate, requests in flight and outages. All but the pacer are plain state machines."""
