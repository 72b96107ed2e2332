"""Values and attributes between NumPy and Arrow."""
