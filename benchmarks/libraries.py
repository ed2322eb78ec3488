"""What each library call would cost, where we do its job ourselves.

Each figure is the library's time less ours, as a share of the small call that needs the job done.
"""

import timeit

import numpy as np
from scipy import optimize, special
from sklearn import datasets, metrics, model_selection, preprocessing

from awe_automl import AWEClassifier, LinearSubsetSelector
from awe_automl.estimators.averaged.calibrating import fit_softmax
from awe_automl.estimators.selection.linear import scaling_of
from awe_automl.evaluation.scores import Outcomes, score_predictions
from awe_automl.model.links import probabilities_of_odds


def seconds(call):
    return min(timeit.repeat(call, number=1, repeat=50))


def show(job, library, ours, whole_name, whole):
    print(f"{job}: {(seconds(library) - seconds(ours)) / seconds(whole):+.0%} of {whole_name}")


def scipy_calibration(frequencies, labels):
    logs, truth = np.log(frequencies + 0.005), np.eye(frequencies.shape[1])[labels]
    start = np.append(1.0, np.zeros(frequencies.shape[1]))

    def loss(point):
        log_probabilities = special.log_softmax(point[0] * logs + point[1:], axis=1)
        errors, pull = np.exp(log_probabilities) - truth, point - start
        gradient = np.append((errors * logs).sum(), errors.sum(axis=0)) + pull
        return pull @ pull / 2 - (truth * log_probabilities).sum(), gradient

    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-4})


def sklearn_scores(y, probabilities, weights):
    metrics.confusion_matrix(y, probabilities.argmax(axis=1), sample_weight=weights)
    metrics.log_loss(y, probabilities, sample_weight=weights)
    metrics.roc_auc_score(y, probabilities[:, 1], sample_weight=weights)


def show_optimizer(X, y):
    uncalibrated = AWEClassifier(calibrate=False)
    frequencies = model_selection.cross_val_predict(uncalibrated, X, y, method="predict_proba")
    show(
        "SciPy's optimizer",
        lambda: scipy_calibration(frequencies, y),
        lambda: fit_softmax(frequencies, y, np.ones(len(y))),
        f"a fit on {len(y):,} rows",
        lambda: AWEClassifier(n_jobs=1).fit(X, y),
    )


def main():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model, weights = AWEClassifier(n_jobs=1).fit(X, y), np.ones(len(y))
    target, probabilities = model.model_.target, model.predict_proba(X)
    outcomes = Outcomes(y.astype(float), weights, "")
    show(
        "scikit-learn's metrics",
        lambda: sklearn_scores(y, probabilities, weights),
        lambda: score_predictions(target, probabilities, outcomes, np.array([0.5, 0.5])),
        "a fit on 569 rows",
        lambda: AWEClassifier(n_jobs=1).fit(X, y),
    )
    for loader in (datasets.load_iris, datasets.load_breast_cancer, datasets.load_digits):
        show_optimizer(*loader(return_X_y=True))
    X, y = datasets.load_diabetes(return_X_y=True)
    show(
        "StandardScaler, for X and y",
        lambda: [preprocessing.StandardScaler().fit(table) for table in (X, y[:, None])],
        lambda: [scaling_of(table) for table in (X, y[:, None])],
        "a selection on 442 rows",
        lambda: LinearSubsetSelector().fit(X, y),
    )
    X, y = datasets.load_wine(return_X_y=True)
    model, scores = AWEClassifier(n_jobs=1).fit(X, y), np.zeros((1, 3))
    show(
        "SciPy's softmax",
        lambda: special.softmax(scores, axis=1),
        lambda: probabilities_of_odds(scores),
        "one row's prediction",
        lambda: model.predict_proba(X[:1]),
    )


if __name__ == "__main__":
    main()
