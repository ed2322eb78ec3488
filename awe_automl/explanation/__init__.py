"""Conditions, explanations of rows, and summaries of a whole model."""
