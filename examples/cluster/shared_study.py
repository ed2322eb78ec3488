"""Run this on each machine, with the URL of one database: they then share one search."""

import sys

from sklearn.datasets import load_breast_cancer

from awe_automl import AWESearchCV

url = sys.argv[1] if len(sys.argv) > 1 else "sqlite:///study.db"  # or postgresql://...
search = AWESearchCV(n_trials=4, storage=url, study_name="cancer")
print(search.fit(*load_breast_cancer(return_X_y=True, as_frame=True)).leaderboard_)
