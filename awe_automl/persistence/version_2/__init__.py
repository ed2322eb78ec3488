"""Format version 2. Every tag and field is spelled out here, and in docs/model-file.md.

A reader ignores a field that it does not know, unless `requires` lists it.
"""

from collections.abc import Callable
from typing import Any

from awe_automl.binning.coding import Binning
from awe_automl.model.fitted import FittedModel
from awe_automl.model.matching import MatchModel
from awe_automl.persistence import values
from awe_automl.persistence.records import UNREADABLE, Fitted, NeedsNewerRelease, Stored
from awe_automl.persistence.version_2 import columns, companions, scoring
from awe_automl.persistence.version_2.arrays import ArrayReader, ArrayWriter, Members
from awe_automl.persistence.version_2.fields import Fields, known, optional
from awe_automl.persistence.version_2.node_values import INHERITED_VALUES

_KNOWN_REQUIREMENTS = (INHERITED_VALUES,)


def _written(fitted: Fitted, arrays: ArrayWriter) -> Fields:
    match fitted:
        case FittedModel():
            return {"kind": "scoring", **scoring.write(fitted, arrays)}
        case Binning():
            return {"kind": "bins", **columns.write_binning(fitted, arrays)}
        case MatchModel():
            return {"kind": "match", **companions.write_match(fitted, arrays)}
    return companions.write_subsets(fitted, arrays)


_READERS: dict[str, Callable[[Fields, ArrayReader], Fitted]] = {
    "scoring": scoring.read,
    "bins": columns.read_binning,
    "match": companions.read_match,
    "voting_subsets": companions.read_voting_subsets,
    "ridge_subsets": companions.read_ridge_subsets,
    "submodels": companions.read_submodels,
}


def write(stored: Stored) -> tuple[Fields, Members]:
    arrays = ArrayWriter()
    parameters = {name: values.encode(value) for name, value in stored.parameters.items()}
    model = _written(stored.fitted, arrays)
    document = {"estimator": stored.estimator, "parameters": parameters, "model": model}
    return document | optional(requires=arrays.requires or None), arrays.members


def _parameter(value: Any) -> Any:
    try:
        return values.decode(value)
    except NeedsNewerRelease:
        return UNREADABLE


def read(document: Fields, read_member: Callable[[str], bytes]) -> Stored:
    requires = document.get("requires") or []
    if unknown := [name for name in requires if name not in _KNOWN_REQUIREMENTS]:
        raise NeedsNewerRelease(f"the feature {unknown[0]!r}")
    model = document["model"]
    fitted = known(_READERS, model["kind"], "model")(model, ArrayReader(read_member, requires))
    parameters = {name: _parameter(value) for name, value in document["parameters"].items()}
    return Stored(document["estimator"], parameters, fitted)
