"""AWE_ML beside a default random forest."""

from awe_automl import AWE_ML
from benchmarks.support import (
    data_sets,
    extra_megabytes,
    geometric_mean,
    peer,
    seconds,
    verdict,
    wall,
)

SETS = ("german_credit", "telco_churn", "sick", "segment", "kr_vs_kp", "adult")


def times(model, X, y, train, test):
    X_train, X_test = X.iloc[train], X.iloc[test]
    return seconds(lambda: model.fit(X_train, y[train]), 2), seconds(
        lambda: model.predict_proba(X_test), 2
    )


def main():
    fits, predicts = [], []
    for name, X, *rest in data_sets(names=SETS):
        ours, theirs = (
            times(AWE_ML(node_split_model="gini", n_jobs=1), X, *rest),
            times(*peer("random_forest", X), *rest),
        )
        fits.append(ours[0] / theirs[0])
        predicts.append(ours[1] / theirs[1])
        print(
            f"{name:<16}fit {ours[0]:.3f} s ({fits[-1]:.2f}), predict {ours[1]:.3f} s "
            f"({predicts[-1]:.1f})"
        )
    verdict("fit / random forest", geometric_mean(fits), 0.4)
    verdict("predict / random forest", geometric_mean(predicts), 7)

    [(_, X, y, train, test)] = data_sets(names=["adult"])
    X_train, X_test = X.iloc[train], X.iloc[test]
    models = [AWE_ML(node_split_model="gini", n_jobs=n) for n in (1, 2)]
    for name, work in {
        "fit": lambda m: m.fit(X_train, y[train]),
        "predict": lambda m: m.predict_proba(X_test),
    }.items():
        one, two = (wall(lambda model=model, work=work: work(model), 5) for model in models)
        verdict(f"adult {name}, speed of two threads / one", one / two, at_least=1.6)

    setup = "import contextlib, numpy as np\nfrom awe_automl import AWE_ML\n"
    setup += "X = np.random.default_rng(0).normal(size=(5000, 2000))"
    refuse = (
        "with contextlib.suppress(ValueError): AWE_ML().fit(X, X[:, 0] > 0); raise SystemExit(1)"
    )
    scope = {}
    exec(setup, scope)
    verdict("seconds to refuse 2,000 columns", wall(lambda: exec(refuse, scope), 1), 5)
    verdict("MB to refuse them", extra_megabytes(setup, refuse), 1000)


if __name__ == "__main__":
    main()
