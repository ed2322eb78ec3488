"""Which rows are held out together, and how much each may say.

Calibration, early stopping, `validation_` and the search all take their folds from `Design`.
"""
