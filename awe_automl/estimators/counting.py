"""What every lattice model can do once it is fitted: predict, explain and describe itself."""

import os
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin

from awe_automl.data import LEAST_ROWS, AnyArray, Codes, Floats, show_few
from awe_automl.data.table import Table
from awe_automl.data.targets import as_vector, positions_among, read_numbers, read_weights
from awe_automl.estimators.training import Training
from awe_automl.estimators.transformer import BinnedEstimator
from awe_automl.evaluation.scores import FACTS, Validation, validate_classes, validate_numbers
from awe_automl.explanation.engines import Engine, means_of
from awe_automl.explanation.evidence import Evidence
from awe_automl.explanation.explanation import Explanation
from awe_automl.explanation.overview import Overview
from awe_automl.holdout.tempering import row_weights

# Added to the score of a class whose rows all weigh nothing. It keeps its column, and no chance.
_WEIGHTLESS = -40.0


class LatticeModel(BinnedEstimator):
    """The base of all models that predict from counted combinations."""

    _saved: ClassVar[tuple[str, ...]] = (
        *("binning_", "engine_", "bin_sums_", "target_name_", "offset_"),
        "validation_",
    )
    _optional: ClassVar[tuple[str, ...]] = (
        *BinnedEstimator._optional,
        "row_weights",
        "validation_facts",
    )
    engine_: Engine
    validation_: Validation | None
    _row_weights = row_weights(None)

    @property
    def _validation_facts(self) -> dict[str, Any]:
        """What a model file holds of `validation_` beside its version 1 record."""
        return {name: getattr(self.validation_, name) for name in FACTS} if self.validation_ else {}

    @_validation_facts.setter
    def _validation_facts(self, facts: dict[str, Any]) -> None:
        self.validation_ = self.validation_ and replace(self.validation_, **facts)

    def _adopt(self, training: Training, engine: Engine) -> None:
        self.binning_, self.bin_sums_, self.engine_ = training.binning, training.bin_sums, engine
        self.target_name_, self.offset_ = training.target_name, training.offset
        if training.classes is not None:
            self.classes_ = training.classes
        self._adopt_columns(training.binning.schema, training.table)
        self.validation_ = None

    def _finish_loading(self) -> None:
        super()._finish_loading()
        lattice = self.engine_.lattice
        n_lines = sum(self.binning_.n_codes) + len(self.binning_.features)
        if (
            lattice.n_features != len(self.binning_.features)
            or lattice.n_classes != len(getattr(self, "classes_", ()))
            or self.bin_sums_.shape != (n_lines, lattice.sums.shape[1])
        ):
            raise ValueError("the lattice does not match the model's columns and classes")

    @property
    def evidence_(self) -> Evidence:
        """The lattice with its bins and names, which explanations and reports read."""
        self._schema()
        return Evidence(
            self.binning_,
            self.engine_,
            self.bin_sums_,
            getattr(self, "classes_", None),
            self.target_name_,
            self.offset_,
            *self._row_weights,
            beats_constant=self.validation_ is None or self.validation_.beats_constant,
        )

    @property
    def n_nodes_(self) -> int:
        """The number of combinations in the lattice."""
        return self.evidence_.engine.lattice.n_nodes

    def _encode(self, table: Table) -> Codes:
        return table.remember(
            "codes", self.binning_, lambda: self.binning_.encode(table, self._n_threads()), most=8
        )

    def _finish(self, estimates: Floats) -> Floats:
        """Predictions (rows, K) in the explanation's units, from the lattice's estimates."""
        raise NotImplementedError

    def _outputs(self, X: Any) -> Floats:
        codes = self._encode(self._read(X))
        return self._finish(self.engine_.estimate(codes, False, self._n_threads())[0])

    def _predicted(self, outputs: Floats) -> AnyArray:
        return np.zeros(len(outputs), dtype=np.intp)

    def _target_values(self, y: Any, n_rows: int) -> Floats:
        """A target as the lattice sums it."""
        raise NotImplementedError

    def _validate(
        self,
        outputs: Floats,
        values: Floats,
        weights: Floats,
        method: str,
        units: AnyArray | None = None,
    ) -> Validation:
        """Score outputs. Rows with the same entry in `units` are not independent."""
        raise NotImplementedError

    def validate(self, X: Any, y: Any, sample_weight: Any = None) -> Validation:
        """Score the model on rows that it was not trained on, beside a constant baseline."""
        outputs = self._outputs(X)
        weights = read_weights(sample_weight, len(outputs))
        values = self._target_values(y, len(outputs))
        weights = np.ones(len(outputs)) if weights is None else weights
        return self._validate(outputs, values, weights, "test rows")

    def _was_trained_on(self, X: Any) -> bool:
        """Whether X has the very counts, bin by bin, of the unweighted training rows."""
        evidence, codes = self.evidence_, self._encode(self._read(X))
        sizes = self.binning_.count(codes, np.zeros(len(codes)), None, 1)[:, 0]
        return bool(np.array_equal(sizes, np.concatenate(evidence.bin_sizes())))

    def explain(self, X: Any) -> Explanation:
        """Trace each row's prediction back to the counts that made it."""
        table = self._read(X)
        codes = self._encode(table)
        estimates, contributions = self.engine_.estimate(codes, True, self._n_threads())
        outputs = self._finish(estimates)
        terms = contributions, self._calibration_terms(estimates, outputs), outputs
        return Explanation(self.evidence_, table, codes, terms, self._predicted(outputs))

    def _calibration_terms(self, estimates: Floats, outputs: Floats) -> Floats:
        return outputs - self.offset_ - estimates

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the squared contributions, over the training rows."""
        return Overview(self.evidence_).importances()

    def feature_effects(self, feature: int | str, label: Any = None) -> pd.DataFrame:
        """A line for each bin of a feature: its training counts, and its mean contribution.

        The figures are for the last class, unless `label` names another.
        """
        return Overview(self.evidence_).effects(feature, label)

    def feature_pairs(self, top: int = 10) -> pd.DataFrame:
        """The pairs of features that contribute most when one directly refines the other."""
        return Overview(self.evidence_).pairs(top)

    def top_combinations(
        self, top: int = 10, label: Any = None, min_rows: float = LEAST_ROWS
    ) -> pd.DataFrame:
        """The combinations that move the training rows' predictions most, as `reasons` gives them.

        `contribution` is for a row that meets one; `influence` is its mean size over all rows.
        """
        least = self.evidence_.least_shown * min_rows / LEAST_ROWS
        return Overview(self.evidence_.hiding_categories_below(least)).combinations(
            top, label, least
        )

    def describe(self) -> Any:
        """A summary of the model: text in a terminal, and HTML in a notebook."""
        from awe_automl import report

        return report.Description(self)

    def report(self, path: str | os.PathLike[str] | None = None, **options: Any) -> str:
        """Return the HTML report, and write it to `path`. See `awe_automl.report.html_report`."""
        from awe_automl import report

        return report.html_report(self, path, **options)


class LatticeClassifier(ClassifierMixin, LatticeModel):
    """A lattice model of classes."""

    def _probabilities(self, outputs: Floats) -> Floats:
        return outputs

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (n_rows, n_classes), in the order of `classes_`."""
        return self._probabilities(self._outputs(X))

    def predict(self, X: Any) -> AnyArray:
        """The likeliest class, or the second if its probability exceeds `decision_threshold`."""
        positions = self._predicted(self._outputs(X))
        labels: AnyArray = self.classes_[positions]
        return labels

    def _predicted(self, outputs: Floats) -> AnyArray:
        return choose_classes(self._probabilities(outputs), self.decision_threshold)

    def _class_shifts(self, training: Training) -> Floats:
        """Check the options that depend on the classes, and return the logs of their weights."""
        assert training.classes is not None
        labels = training.classes.tolist()
        if self.decision_threshold is not None and len(labels) > 2:
            raise ValueError(
                f"decision_threshold needs two classes, but y has {len(labels)}. Use class_weight."
            )
        class_weight = getattr(self, "class_weight", None) or {}
        totals = training.class_totals
        if class_weight == "balanced":
            shifts = -np.log(np.where(totals > 0, totals, totals.sum()))
            return np.asarray(shifts + _WEIGHTLESS * (totals == 0))
        weights = np.array([class_weight.get(label, 1.0) for label in labels], dtype=np.float64)
        unknown = set(class_weight) - set(labels) and set(labels) - set(class_weight)
        if unknown or not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError(
                f"class_weight must map the classes {show_few(labels)} to weights from 0; "
                f"got {class_weight!r}."
            )
        return np.asarray(np.log(np.maximum(weights, 1e-300)) + _WEIGHTLESS * (totals == 0))

    def _target_values(self, y: Any, n_rows: int) -> Floats:
        return positions_among(self.classes_, as_vector(y, n_rows)).astype(np.float64)

    def _validate(
        self,
        outputs: Floats,
        values: Floats,
        weights: Floats,
        method: str,
        units: AnyArray | None = None,
    ) -> Validation:
        prior = means_of(self.engine_.lattice.sums[0], len(self.classes_))
        labels = values.astype(np.intp)
        return validate_classes(
            self._probabilities(outputs),
            self._predicted(outputs),
            labels,
            weights,
            prior,
            method,
            units,
        )


def choose_classes(probabilities: Floats, threshold: float | None) -> AnyArray:
    if threshold is None or probabilities.shape[1] != 2:
        return np.asarray(probabilities.argmax(axis=1))
    return (probabilities[:, 1] > threshold).astype(np.intp)


class LatticeRegressor(RegressorMixin, LatticeModel):
    """A lattice model of a number."""

    def predict(self, X: Any) -> Floats:
        """Predictions of shape (n_rows,)."""
        return self._outputs(X)[:, 0]

    def _target_values(self, y: Any, n_rows: int) -> Floats:
        return read_numbers(as_vector(y, n_rows)) - self.offset_

    def _validate(
        self,
        outputs: Floats,
        values: Floats,
        weights: Floats,
        method: str,
        units: AnyArray | None = None,
    ) -> Validation:
        mean = means_of(self.engine_.lattice.sums[0], 0)[0] + self.offset_
        return validate_numbers(outputs[:, 0], values + self.offset_, weights, mean, method, units)
