"""Table models, whose prediction is a sum of one cell from each of a few tables."""
