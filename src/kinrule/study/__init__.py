"""Audit, honest evaluation, mining and the papers' experiments."""
