"""From a baseline to nearest neighbours to a lattice, on Fisher's irises. Writes iris.png."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from awe_automl import AWEClassifier, AWESearchCV, report

iris = load_iris(as_frame=True)
petals = iris.data[["petal length (cm)", "petal width (cm)"]]
X, X_test, y, y_test = train_test_split(petals, iris.target, stratify=iris.target, random_state=0)
print(X.groupby(iris.target_names[y]).agg(["mean", "std"]).round(2), end="\n\n")


def by_eye(rows):
    """A rule read off the scatter plot."""
    return np.select([rows["petal length (cm)"] < 2.5, rows["petal width (cm)"] < 1.75], [0, 1], 2)


knn = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
search = AWESearchCV(
    knn,
    {"knn__n_neighbors": [1, 3, 5, 9, 15, 25, 45, 65, 85]},
    scoring="accuracy",
    baselines=[by_eye],
)
print(search.fit(X, y).leaderboard_.round(3).to_string(), end="\n\n")
lattice = AWEClassifier().fit(X, y)

predictors = {
    "baseline": DummyClassifier().fit(X, y).predict,
    "rule": by_eye,
    "k-NN": search.predict,
    "AWEClassifier": lattice.predict,
}
for name, predict in predictors.items():
    accuracy = np.mean(predict(X_test) == y_test)
    print(f"{name:<14} accuracy {accuracy:.3f}, misclassification rate {1 - accuracy:.3f}")
print(lattice.explain(X_test).reasons(0, top=3))

figure, (chart, *maps) = pyplot.subplots(1, 3, figsize=(14, 4), layout="constrained")
report.plot_fit_chart(search, "knn__n_neighbors", ax=chart)
for ax, name, model in zip(
    maps, ("k-NN", "AWEClassifier"), (search.best_estimator_, lattice), strict=True
):
    regions = DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict", alpha=0.3, ax=ax
    )
    ax.scatter(*X.to_numpy().T, c=np.array(regions.target_colors_)[y], edgecolor="black")
    ax.set_title(name)
figure.savefig("iris.png")
