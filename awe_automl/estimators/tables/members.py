"""What a fitted table model shows of itself, and the edits that a reviewer can make."""

from collections.abc import Sequence
from typing import Any, Self

import pandas as pd
from sklearn.base import clone

from awe_automl.data import Floats, show_few
from awe_automl.data.table import positions_of
from awe_automl.estimators.lattice import LatticeEstimator
from awe_automl.model import editing
from awe_automl.model.fitted import FittedModel
from awe_automl.model.tables import Edit, Term, tables_of
lazy from awe_automl.explanation.scorecard import Scorecard, scorecard_of
lazy from awe_automl.explanation.table_lines import table_frame

TermName = int | str | Sequence[int | str]
# An error lists this many terms.
_MOST_LISTED = 20


class TableMembers(LatticeEstimator):
    """The members of an estimator whose predictor is `Tables`."""

    @property
    def intercept_(self) -> float | Floats:
        """With one `value` from each table, this adds up to `decision_function`, or to `predict`.

        It includes class weights. Three or more classes have one each, in the order of `classes_`.
        """
        model = self.model_
        outputs: Floats = model.calibrated(tables_of(model).intercept[None])[0]
        return outputs if len(outputs) > 2 else float(outputs[-1])

    @property
    def terms_(self) -> list[tuple[str, ...]]:
        """The columns of each table, from the strongest."""
        tables = tables_of(self.model_)
        return [tables.names_of(term) for term in tables.terms]

    @property
    def edits_(self) -> list[Edit]:
        """The edits since the fit, in order. Each has `kind`, `features`, `change` and `note`."""
        return list(tables_of(self.model_).edits)

    def _feature(self, feature: int | str) -> int:
        return positions_of([feature], self.model_.binning.names, "feature")[0]

    def _term(self, term: TermName) -> Term:
        columns = term if isinstance(term, (tuple, list)) else [term]
        try:
            features = positions_of(columns, self.model_.binning.names, "term")
        except ValueError:
            features = []
        found = tables_of(self.model_).term_of(features)
        if found is None:
            terms = show_few(self.terms_, _MOST_LISTED) or "none"
            raise ValueError(f"The model has no table of {term!r}. Its terms_ are {terms}.")
        return found

    def _edited(self, model: FittedModel) -> Self:
        edited: Self = clone(self)
        edited.model_ = model
        return edited

    def table(self, term: TermName, label: Any = None) -> pd.DataFrame:
        """A line for each cell of a term: a column's name, or a tuple of names in any order.

        The columns are `conditions`, `n`, class counts and `frequency` (or else `mean`), `value`,
        and the folds' spread `low` to `high`. They are for the last class, unless `label` names
        another. A row that meets no line, as with an unseen category, gets 0 from the table.
        """
        return table_frame(self.model_, self._term(term), label)

    def with_effect(self, feature: int | str, where: Any, value: Any, note: str = "") -> Self:
        """A new model, in which a feature's own table has this `value` at `where`.

        No other row's prediction changes. Like every edit, this clears `validation_`, and is lost
        in a clone or a new fit.

        Parameters
        ----------
        feature : column name or position
        where : category, None, tuple (lower, upper), or a list of those
            None is a missing value. A range has `lower < x <= upper`, where None is no bound.
            A bound moves to an edge of the feature's bins, and `edits_` states the one used.
            `bin_edges` at the fit gives exact ones.
        value : float, or mapping from class to float
            In the units of `table`. Three or more classes need a mapping, and those that it
            leaves out keep their values.
        note : str
            The reason, which is saved with the model and shown in its report.
        """
        feature = self._feature(feature)
        return self._edited(editing.with_effect(self.model_, feature, where, value, note))

    def with_monotonic(self, feature: int | str, direction: int, note: str = "") -> Self:
        """A new model whose whole score is monotonic in a feature, and as near as it can be.

        `direction` is +1 or -1, as in `monotonic_cst`, or 0 to lift a rule. Later edits keep the
        rule.
        """
        feature = self._feature(feature)
        return self._edited(editing.with_monotonic(self.model_, feature, direction, note))

    def without(self, term: TermName, note: str = "") -> Self:
        """A new model without one table, whose mean goes to the intercept.

        Other tables that have its features stay.
        """
        return self._edited(editing.without(self.model_, self._term(term), note))

    def scorecard(
        self, points: float = 600, odds: float = 50, pdo: float = 20, label: Any = None
    ) -> Scorecard:
        """Whole points for each cell of a two-class model of single features, as a frame.

        A row's total is the base points, on the first line, plus one line of each feature. A value
        that meets no line scores 0. More points mean less chance of `label`.

        Parameters
        ----------
        points, odds : float
            A total of `points` stands for odds of `odds` to 1 against `label`.
        pdo : float
            The points that double those odds.
        label : class, optional
            The outcome to avoid. The default is the last class.

        Returns
        -------
        A frame of `feature`, `conditions`, `n`, the `frequency` of `label`, and `points`.
        """
        return scorecard_of(self.model_, points, odds, pdo, label)
