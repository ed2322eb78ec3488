"""Threshold lattices, whose prediction is an average of true frequencies."""
