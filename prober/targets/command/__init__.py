"""Any program as a target."""
