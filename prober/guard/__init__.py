"""The guard: it voids the measurements that measured nothing, and says so when it could not look."""
