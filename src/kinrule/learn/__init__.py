"""Estimators that build on both neighbours and trees."""
