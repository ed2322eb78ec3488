"""From typed columns to codes, and from sets of codes back to words."""
