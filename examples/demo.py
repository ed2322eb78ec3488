"""Tune, print, score, explain and log a model of the Wisconsin diagnostic breast cancer data."""

import os
import shlex

os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")

import mlflow
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import awe_automl
from awe_automl import AWESearchCV, AWETableClassifier

data = load_breast_cancer(as_frame=True)
diagnosis = data.target.map(dict(enumerate(data.target_names))).rename("diagnosis")
X, X_test, y, y_test = train_test_split(data.data, diagnosis, stratify=diagnosis, random_state=0)

awe_automl.mlflow.autolog()
# Without max_lines, the search would also try lattices, and show what they gain for their size.
search = AWESearchCV(AWETableClassifier(max_lines=30), n_trials=6).fit(X, y)
print(search.describe())

result = search.validate(X_test, y_test)
print(f"\n{type(search.best_estimator_).__name__}, on {result.n_rows} rows that it never saw:")
for name, score in result.scores.items():
    print(f"  {name:<9}{score:.3f}   (constant baseline: {result.baseline[name]:.3f})")
print(f"\n{search.explain(X_test).reasons(0)}")
print(
    "\nSee the run, its trials and its report with:\n  .venv/bin/mlflow ui "
    f"--backend-store-uri {shlex.quote(mlflow.get_tracking_uri())}"
)
