"""What people see of a scored run. Nothing here computes a figure; the scorer does."""
