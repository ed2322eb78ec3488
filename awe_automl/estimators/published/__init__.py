"""AWE-ML as Agarwal and Hudson published it (arXiv 1710.10301)."""
