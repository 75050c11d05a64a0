"""The experiments of the two papers that the methods come from."""
