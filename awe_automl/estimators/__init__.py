"""The scikit-learn estimators, a folder for each family. Each fit makes one fitted model."""
