"""Compilation, threads, progress and safe writing."""
