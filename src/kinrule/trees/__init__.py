"""Decision trees: grow, prune, walk."""
