"""Match models, and what the selectors found."""

from dataclasses import replace

import numpy as np

from awe_automl import _core
from awe_automl.model.matching import MatchCoder, MatchModel
from awe_automl.model.subsets import RidgeSubsets, Submodels, VotingSubsets
from awe_automl.persistence.version_2.arrays import ArrayReader, ArrayWriter
from awe_automl.persistence.version_2.columns import (
    read_binning,
    read_classes,
    read_schema,
    write_binning,
    write_schema,
    write_target,
)
from awe_automl.persistence.version_2.fields import Fields, optional


def write_match(model: MatchModel, arrays: ArrayWriter) -> Fields:
    coder, ranked = model.coder, model.coder.ranked
    arrays.add_narrowed(cells=model.rows.cells, labels=model.rows.labels)
    arrays.add(numbers=model.numbers, lows=coder.lows, highs=coder.highs)
    arrays.add(ranked=None if ranked is None else np.concatenate(ranked))
    return {
        **write_binning(coder.binning, arrays),
        "target": write_target(model.target),
        "score_factor": model.rows.score_factor,
    } | optional(
        has_numbers=model.numbers is not None,
        graded=coder.lows is not None,
        n_ranked=None if ranked is None else list(map(len, ranked)),
        n_steps=int(coder.n_steps) or None,
    )


def read_match(model: Fields, arrays: ArrayReader) -> MatchModel:
    coder = MatchCoder(read_binning(model, arrays), n_steps=model.get("n_steps", 0))
    if model.get("graded"):
        coder = replace(coder, lows=arrays.floats("lows"), highs=arrays.floats("highs"))
    if "n_ranked" in model:
        ends = np.cumsum(model["n_ranked"])
        coder = replace(coder, ranked=np.split(arrays.floats("ranked"), ends[:-1]))
    rows = _core.Matcher(arrays.floats("cells"), arrays.numbers("labels"), model["score_factor"])
    numbers = arrays.floats("numbers") if model.get("has_numbers") else None
    return MatchModel(coder, rows, read_classes(model["target"]), numbers)


def write_subsets(found: VotingSubsets | RidgeSubsets | Submodels, arrays: ArrayWriter) -> Fields:
    arrays.add_narrowed(subsets=found.subsets)
    match found:
        case VotingSubsets():
            arrays.add(negations=found.negations, scores=found.scores, thresholds=found.thresholds)
            fields = {"kind": "voting_subsets", "target": write_target(found.target)}
        case RidgeSubsets():
            arrays.add(coefficients=found.coefficients, losses=found.losses)
            fields = {"kind": "ridge_subsets"}
        case Submodels():
            arrays.add(coefficients=found.coefficients, means=found.means, scales=found.scales)
            fields = {"kind": "submodels"}
    return fields | write_schema(found.schema)


def read_voting_subsets(model: Fields, arrays: ArrayReader) -> VotingSubsets:
    return VotingSubsets(
        schema=read_schema(model),
        target=read_classes(model["target"]),
        subsets=arrays.positions("subsets"),
        negations=arrays.numbers("negations").astype(bool),
        scores=arrays.floats("scores"),
        thresholds=arrays.floats("thresholds"),
    )


def read_ridge_subsets(model: Fields, arrays: ArrayReader) -> RidgeSubsets:
    return RidgeSubsets(
        schema=read_schema(model),
        subsets=arrays.positions("subsets"),
        coefficients=arrays.floats("coefficients"),
        losses=arrays.floats("losses"),
    )


def read_submodels(model: Fields, arrays: ArrayReader) -> Submodels:
    return Submodels(
        schema=read_schema(model),
        subsets=arrays.positions("subsets"),
        coefficients=arrays.floats("coefficients"),
        means=arrays.floats("means"),
        scales=arrays.floats("scales"),
    )
