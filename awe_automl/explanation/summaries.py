"""Picks the overview that suits a model's predictor."""

from awe_automl.explanation.lattice_overview import LatticeOverview
from awe_automl.explanation.overview import Overview
from awe_automl.explanation.table_overview import TableOverview
from awe_automl.model.fitted import FittedModel
from awe_automl.model.tables import Tables


def summarize(model: FittedModel, least_named: float = 0.0) -> Overview:
    """An overview that names no category of less weight than `least_named`."""
    kind = TableOverview if isinstance(model.predictor, Tables) else LatticeOverview
    return kind(model, least_named)
