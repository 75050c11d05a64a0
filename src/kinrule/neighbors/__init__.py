"""Classifiers that vote: kNN, fuzzy kNN, prototypes, soft sets, images."""
