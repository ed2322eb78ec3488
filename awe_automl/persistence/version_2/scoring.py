"""A model that scores rows: bins, a predictor, a calibration, a link and a target."""

import numpy as np

from awe_automl.model.calibration import Calibration, Line, LogLine
from awe_automl.model.fitted import FittedModel, RowWeights
from awe_automl.model.links import LINKS
from awe_automl.model.validation import Validation
from awe_automl.persistence.records import NeedsNewerRelease
from awe_automl.persistence.values import decode, encode
from awe_automl.persistence.version_2.arrays import ArrayReader, ArrayWriter
from awe_automl.persistence.version_2.columns import (
    read_binning,
    read_target,
    write_binning,
    write_target,
)
from awe_automl.persistence.version_2.fields import Fields, known, optional, pair_of
from awe_automl.persistence.version_2.predictors import read_predictor, write_predictor


def _write_calibration(calibration: Calibration) -> Fields:
    line = {"slope": calibration.slope, "biases": calibration.biases.tolist()}
    if isinstance(calibration, LogLine):
        return {"kind": "log_line", **line, "floor": calibration.floor}
    return {"kind": "line", **line} | optional(
        offset=calibration.offset or None, limits=calibration.limits
    )


def _read_calibration(calibration: Fields) -> Calibration:
    if calibration["kind"] not in ("line", "log_line"):
        raise NeedsNewerRelease(f"a calibration of the kind {calibration['kind']!r}")
    slope, biases = float(calibration["slope"]), np.array(calibration["biases"], dtype=np.float64)
    if calibration["kind"] == "log_line":
        return LogLine(slope, biases, float(calibration["floor"]))
    return Line(
        slope, biases, float(calibration.get("offset", 0)), pair_of(calibration.get("limits"))
    )


def _write_validation(validation: Validation, arrays: ArrayWriter) -> Fields:
    arrays.add(validation_curve=validation.curve, validation_confusion=validation.confusion)
    return {
        "scores": {name: encode(score) for name, score in validation.scores.items()},
        "baseline": {name: encode(score) for name, score in validation.baseline.items()},
        "n_rows": validation.n_rows,
        "method": validation.method,
        "beats_constant": validation.beats_constant,
    }


def _read_validation(validation: Fields, arrays: ArrayReader, has_classes: bool) -> Validation:
    return Validation(
        scores={name: decode(score) for name, score in validation["scores"].items()},
        baseline={name: decode(score) for name, score in validation["baseline"].items()},
        n_rows=validation["n_rows"],
        curve=arrays.floats("validation_curve"),
        confusion=arrays.floats("validation_confusion") if has_classes else None,
        method=validation["method"],
        beats_constant=validation["beats_constant"],
    )


def write(model: FittedModel, arrays: ArrayWriter) -> Fields:
    arrays.add_narrowed(bin_counts=model.bin_counts.sums)
    weights = model.row_weights
    return {
        **write_binning(model.binning, arrays),
        "predictor": write_predictor(model.predictor, arrays),
        "calibration": _write_calibration(model.calibration),
        "link": model.link.name,
        "target": write_target(model.target),
    } | optional(
        row_weights=None
        if weights == RowWeights()
        else {"usual": weights.usual, "least_shown": weights.least_shown},
        validation=model.validation and _write_validation(model.validation, arrays),
    )


def read(model: Fields, arrays: ArrayReader) -> FittedModel:
    binning, target = read_binning(model, arrays), read_target(model["target"])
    weights, validation = model.get("row_weights"), model.get("validation")
    bin_counts = target.counts(arrays.floats("bin_counts"))
    return FittedModel(
        binning=binning,
        predictor=read_predictor(model["predictor"], arrays, binning, target, bin_counts),
        link=known(LINKS, model["link"], "link"),
        calibration=_read_calibration(model["calibration"]),
        target=target,
        bin_counts=bin_counts,
        row_weights=RowWeights(weights["usual"], weights["least_shown"])
        if weights
        else RowWeights(),
        validation=validation and _read_validation(validation, arrays, target.n_classes > 0),
    )
