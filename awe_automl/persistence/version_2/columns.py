"""The columns that a model reads, their bins, and its target."""

import numpy as np

from awe_automl.binning.coding import Binning, FeatureBins
from awe_automl.data import Floats
from awe_automl.data.columns import ColumnType
from awe_automl.data.table import Schema
from awe_automl.model.target import Classes, Number, Target
from awe_automl.persistence.records import NeedsNewerRelease, in_order
from awe_automl.persistence.values import decode, encode
from awe_automl.persistence.version_2.arrays import ArrayReader, ArrayWriter
from awe_automl.persistence.version_2.fields import Fields, known, optional, pair_of

_KINDS = {kind: kind for kind in ("number", "date", "duration", "category", "ignored")}


def _written_column(name: str, column_type: ColumnType) -> Fields:
    return {"name": name, "kind": column_type.kind} | optional(
        has_words=bool(column_type.has_words),
        ordered=bool(column_type.ordered),
        decimal=column_type.decimal,
        thousands=column_type.thousands,
        unit=column_type.unit,
        date_order=column_type.date_order,
        utc=bool(column_type.utc),
    )


def _column_type(column: Fields) -> ColumnType:
    return ColumnType(
        kind=known(_KINDS, column["kind"], "column"),
        has_words=column.get("has_words", False),
        ordered=column.get("ordered", False),
        decimal=column.get("decimal"),
        thousands=column.get("thousands"),
        unit=column.get("unit"),
        date_order=column.get("date_order"),
        utc=column.get("utc", False),
    )


def write_schema(schema: Schema) -> Fields:
    columns = list(map(_written_column, schema.names, schema.types, strict=True))
    return {"columns": columns, "named": schema.named} | optional(odd_labels=schema.odd_labels)


def read_schema(model: Fields) -> Schema:
    names = tuple(str(column["name"]) for column in model["columns"])
    types = tuple(map(_column_type, model["columns"]))
    return Schema(names, types, model["named"], model.get("odd_labels", False))


def _written_bins(bins: FeatureBins, column_name: str) -> Fields:
    return optional(
        n_edges=None if bins.edges is None else len(bins.edges),
        categories=encode(list(bins.categories)) if bins.categories else None,
        has_other=bool(bins.has_other),
        has_missing=bool(bins.has_missing),
        ignored=bins.ignored,
        limits=bins.limits and encode(list(bins.limits)),
        span=bins.span and list(bins.span),
        top=bins.top,
        whole=bins.is_whole,
        shown_as=None if bins.name == column_name else bins.name,
        code_labels=bins.labels,
    )


def _feature_bins(column: Fields, column_type: ColumnType, edges: Floats | None) -> FeatureBins:
    labels, top = column.get("code_labels"), column.get("top")
    return FeatureBins(
        name=str(column.get("shown_as", column["name"])),
        type=column_type,
        edges=edges,
        categories=tuple(decode(column.get("categories", []))),
        has_other=column.get("has_other", False),
        has_missing=column.get("has_missing", False),
        ignored=column.get("ignored"),
        limits=pair_of(decode(column.get("limits"))),
        labels=None if labels is None else tuple(labels),
        span=pair_of(column.get("span")),
        top=None if top is None else float(top),
        is_whole=column.get("whole", False),
    )


def write_binning(binning: Binning, arrays: ArrayWriter) -> Fields:
    fields = write_schema(binning.schema)
    for column, bins in zip(fields["columns"], binning.features, strict=True):
        column |= _written_bins(bins, column["name"])
    edges = [bins.edges for bins in binning.features if bins.edges is not None]
    arrays.add(edges=np.concatenate([np.empty(0), *edges]))
    return fields


def read_binning(model: Fields, arrays: ArrayReader) -> Binning:
    schema, all_edges = read_schema(model), arrays.floats("edges")
    features, n_taken = [], 0
    for column, column_type in zip(model["columns"], schema.types, strict=True):
        edges = None
        if "n_edges" in column:
            edges = all_edges[n_taken : n_taken + column["n_edges"]]
            n_taken += column["n_edges"]
        features.append(in_order(_feature_bins(column, column_type, edges)))
    if n_taken != len(all_edges):
        raise ValueError("the edges do not match the columns")
    return Binning(tuple(features), schema)


def write_target(target: Target) -> Fields:
    if isinstance(target, Classes):
        threshold = None if target.threshold is None else float(target.threshold)
        fields = {
            "kind": "classes",
            "labels": encode(target.labels),
            **optional(threshold=threshold),
        }
    else:
        assert isinstance(target, Number)
        fields = {"kind": "number", "centre": target.centre}
    return fields | optional(name=target.name)


def read_classes(target: Fields) -> Classes:
    return Classes(decode(target["labels"]), target.get("threshold"), name=target.get("name"))


def read_target(target: Fields) -> Target:
    if target["kind"] == "classes":
        return read_classes(target)
    if target["kind"] == "number":
        return Number(name=target.get("name"), centre=float(target["centre"]))
    raise NeedsNewerRelease(f"a target of the kind {target['kind']!r}")
