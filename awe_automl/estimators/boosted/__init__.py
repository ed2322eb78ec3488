"""Boosted lattices, whose prediction is a sum of steps."""
