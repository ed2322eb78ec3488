"""Reads format version 1, which release 0.1.0 wrote. docs/model-file.md describes it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from awe_automl import _core
from awe_automl.binning.coding import Binning, FeatureBins
from awe_automl.data import AnyArray
from awe_automl.data.columns import ColumnType
from awe_automl.data.table import Schema
from awe_automl.model.calibration import Calibration, Line, LogLine
from awe_automl.model.fitted import FittedModel
from awe_automl.model.links import FREQUENCY, IDENTITY, LOGIT
from awe_automl.model.matching import MatchCoder, MatchModel
from awe_automl.model.predictor import Predictor
from awe_automl.model.published import Links, PublishedLattice, Weighting
from awe_automl.model.subsets import RidgeSubsets, Submodels, VotingSubsets
from awe_automl.model.target import Classes, Number, Target
from awe_automl.model.trees import (
    AveragedTrees,
    BoostedTrees,
    Corrections,
    Forest,
    Nodes,
    Route,
    Support,
)
from awe_automl.model.validation import Validation
from awe_automl.persistence import values
from awe_automl.persistence.records import Fitted, Stored, in_order

Fields = dict[str, Any]
# A link's set is the run of bits from its start: ones up to the first of these positions, a lone
# one at the second, and the stored words from the third.
_END_OF_ONES, _LONE_ONE, _FIRST_STORED = 32_768, 65_536, 98_304


def _array(read_member: Callable[[str], bytes], fields: Fields) -> AnyArray:
    dtype, stored = np.dtype(fields["dtype"]), np.dtype(fields["stored"])
    if not {dtype.kind, stored.kind} <= set("biufmM"):
        raise ValueError(f"{fields['member']} is not numbers")
    array = np.frombuffer(read_member(fields["member"]), stored).reshape(fields["shape"])
    return array.astype(dtype.newbyteorder("="))


def _feature_bins(fields: Fields) -> FeatureBins:
    labels = None if fields["labels"] is None else tuple(fields["labels"])
    edges = None if fields["edges"] is None else np.array(fields["edges"], dtype=np.float64)
    changed: Fields = {"edges": edges, "categories": tuple(fields["categories"]), "labels": labels}
    return in_order(FeatureBins(**fields | changed))


def _binning(fields: Fields) -> Binning:
    features = tuple(fields["features"])
    names, types = tuple(bins.name for bins in features), tuple(bins.type for bins in features)
    return Binning(features, Schema(names, types, fields["named"]))


def _nodes(lattice: Fields, binning: Binning, node_values: AnyArray) -> Nodes:
    """A split is a pair of links, and the first leads to its left node."""
    first_link = lattice["first_link"].astype(np.intp)
    if len(first_link) != len(lattice["sums"]) + 1 or first_link[-1] != len(lattice["children"]):
        raise ValueError("the links do not match the nodes")
    order = 2 * np.argsort(lattice["children"][::2])
    features, starts = lattice["features"][order], lattice["set_starts"][order].astype(np.intp)
    has_set, first_bits = starts >= _FIRST_STORED, starts - _FIRST_STORED
    sets = np.append(lattice["sets"].astype("<u8").view(np.uint8), np.uint8(0))

    def routes(code_of_feature: list[int]) -> AnyArray:
        codes = np.array(code_of_feature)[features]
        bits = np.where(has_set & (codes >= 0), first_bits + codes, 0)
        goes_left = has_set & (sets[bits // 8] >> bits % 8 & 1 > 0)
        return np.select([codes < 0, goes_left], [Route.STOP, Route.LEFT], Route.RIGHT)

    return Nodes(
        parent=np.searchsorted(first_link, order, "right") - 1,
        feature=features,
        n_left=np.where(has_set, 0, _END_OF_ONES - starts),
        set_start=np.where(has_set, first_bits // 8, -1),
        missing=routes([bins.missing_code for bins in binning.features]),
        unseen=routes([bins.other_code for bins in binning.features]),
        sets=sets,
        values=node_values,
        sums=lattice["sums"],
    )


def _averaged(fitted: Fields, binning: Binning, target: Target) -> tuple[Predictor, Calibration]:
    """This version stored no averaged values, so they are worked out from the counts."""
    engine, stored = fitted["engine_"], fitted["calibration_"]
    width = target.n_scores
    nodes = _nodes(engine, binning, np.zeros((len(engine["sums"]), width)))
    counted = Forest.from_nodes(nodes, binning, target).lattice.core
    support = Support(engine["n_max_classify"], engine["noise_exponent"])
    trees = AveragedTrees.from_counts(counted, support, binning, target)
    return trees, LogLine(**stored) if target.n_classes else Line(
        stored["slope"], stored["biases"], target.centre
    )


def _boosted(fitted: Fields, binning: Binning, target: Target, advised: bool) -> Predictor:
    engine, corrected = fitted["engine_"], fitted["corrections_"]
    forest = Forest.from_nodes(_nodes(engine, binning, engine["values"]), binning, target)
    return BoostedTrees(forest, fitted["rounds_"], Corrections.of(corrected) if advised else None)


def _published(engine: Fields, binning: Binning) -> Predictor:
    codes = _LONE_ONE - engine["set_starts"]
    links = Links(
        engine["first_link"], engine["children"], engine["features"], codes, engine["sums"]
    )
    weighting = Weighting(*(engine[name] for name in Weighting._fields))
    return PublishedLattice.from_links(links, binning, weighting)


def _lattice_model(fitted: Fields, parameters: Fields) -> FittedModel:
    binning, name = fitted["binning_"], fitted["target_name_"]
    target: Target = Number(name=name, centre=fitted["offset_"])
    if "classes_" in fitted:
        target = Classes(fitted["classes_"], parameters["decision_threshold"], name=name)
    link = FREQUENCY if target.n_classes else IDENTITY
    if "calibration_" in fitted:
        predictor, calibration = _averaged(fitted, binning, target)
    elif "rounds_" in fitted:
        predictor = _boosted(fitted, binning, target, parameters["advice"] is not None)
        link, calibration = (
            LOGIT if target.n_classes else IDENTITY,
            Line(1.0, fitted["shifts_"], target.centre),
        )
    else:
        # Its features may have other names than its columns.
        binning = Binning(binning.features, binning.schema._replace(names=fitted["schema_"].names))
        predictor, calibration = (
            _published(fitted["engine_"], binning),
            Line.identity(target.n_classes),
        )
    counts = target.counts(fitted["bin_sums_"])
    return FittedModel(
        binning, predictor, link, calibration, target, counts, validation=fitted["validation_"]
    )


def _fitted(estimator: str, fitted: Fields, parameters: Fields) -> Fitted:
    def take(*names: str) -> list[Any]:
        return [fitted[f"{name}_"] for name in names]

    match estimator:
        case "Binner":
            binning: Binning = fitted["binning_"]
            return binning
        case "MatchClassifier":
            return MatchModel(fitted["coder_"], fitted["rows_"], Classes(fitted["classes_"]))
        case "MatchRegressor":
            return MatchModel(
                fitted["coder_"], fitted["rows_"], Classes(fitted["words_"]), fitted["numbers_"]
            )
        case "BinaryVoteSelector":
            found = take("subsets", "negations", "scores", "thresholds")
            return VotingSubsets(fitted["schema_"], Classes(fitted["classes_"]), *found)
        case "LinearSubsetSelector":
            return RidgeSubsets(*take("schema", "subsets", "coefficients", "losses"))
        case "SubmodelFeatures":
            return Submodels(*take("schema", "subsets", "coefficients", "mean", "scale"))
    return _lattice_model(fitted, parameters)


def read(document: Fields, read_member: Callable[[str], bytes]) -> Stored:
    as_fields = (
        "estimator",
        "fields",
        "Calibration",
        "AveragedEngine",
        "BoostedEngine",
        "PublishedEngine",
    )
    builders: values.Builders = {
        **values.BUILDERS,
        **dict.fromkeys(as_fields, dict),
        "objects": values.BUILDERS["array"],
        "array": partial(_array, read_member),
        "Binning": _binning,
        "FeatureBins": _feature_bins,
        "ColumnType": lambda fields: ColumnType(**fields),
        "Schema": lambda fields: Schema(
            tuple(fields["names"]), tuple(fields["types"]), fields["named"]
        ),
        "Validation": lambda fields: Validation(**fields),
        "MatchCoder": lambda fields: MatchCoder(**fields),
        "MatchRows": lambda fields: _core.Matcher(
            fields["cells"], fields["labels"], fields["score_factor"]
        ),
    }
    model = values.decode(document["model"], builders)
    estimator, parameters = model["class"], model["parameters"]
    return Stored(estimator, parameters, _fitted(estimator, model["fitted"], parameters))
