"""The guard's own measurement, with planted faults."""
