"""Exact nearest neighbours. Knows nothing about classes."""
