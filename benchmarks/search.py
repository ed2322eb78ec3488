"""AWESearchCV beside a plain Optuna objective; with --budget, the scorecard at ten seconds.

That is of the space "auto" or, with --lattices, of averaged and boosted lattices alone.
"""

import sys
import time

import optuna
from sklearn.model_selection import StratifiedKFold, cross_val_score

from awe_automl import AWE_ML, AWEClassifier, AWERegressor, AWESearchCV
from awe_automl.tuning import suggest
from benchmarks import scorecard
from benchmarks.support import DATA, data_sets, geometric_mean, verdict, wall

N_TRIALS = 50


def trial_rates(X, y):
    cv = StratifiedKFold(5, shuffle=True, random_state=0)

    def objective(trial):
        return cross_val_score(
            AWE_ML(n_jobs=1, **suggest(trial, "published")), X, y, cv=cv, scoring="neg_log_loss"
        ).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    plain = wall(lambda: study.optimize(objective, N_TRIALS, catch=ValueError), 1)
    search = AWESearchCV(AWE_ML(n_jobs=1), "published", n_trials=N_TRIALS, cv=cv)
    ours = wall(lambda: search.fit(X, y), 1)
    print(
        f"  best score {search.best_score_:.4f} in {ours:.1f} s; plain "
        f"{study.best_value:.4f} in {plain:.1f} s"
    )
    return plain / ours, plain / ours * search.cv_results_["state"].count("COMPLETE") / N_TRIALS


class TimedSearch(AWESearchCV):
    longest = 0.0

    def fit(self, X, y):
        start = time.perf_counter()
        super().fit(X, y)
        TimedSearch.longest = max(TimedSearch.longest, time.perf_counter() - start)
        return self


def within_budget(space):
    for kind, model in (("classification", AWEClassifier), ("regression", AWERegressor)):
        result = scorecard.measure(
            DATA / kind,
            lambda X, model=model: (TimedSearch(model(n_jobs=1), space, time_budget=10), X),
        )
        print(result.round(4).to_string())
        for name, scores in scorecard.recorded(DATA / kind).items():
            print(f"/ {name}:", scorecard.ratios(result, scores).round(3).to_dict())
    verdict("longest fit with time_budget=10, in seconds", TimedSearch.longest, 12)


if __name__ == "__main__" and "--budget" in sys.argv:
    within_budget(
        {"space": {"choose": ["lattice", "boost"]}} if "--lattices" in sys.argv else "auto"
    )
elif __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rates = [
        trial_rates(X, y)
        for _, X, y, *_ in data_sets(names=("german_credit", "heart_cleveland", "pima_diabetes"))
    ]
    finished, unpruned = zip(*rates, strict=True)
    verdict("trials a second / plain Optuna", geometric_mean(finished), at_least=5)
    verdict("the same, without pruned trials", geometric_mean(unpruned))
