"""How a fitted model does on other rows: held-out scores and drift."""
