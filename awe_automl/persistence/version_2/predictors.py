"""Each kind of predictor."""

from collections.abc import Callable

from awe_automl.binning.coding import Binning
from awe_automl.model.counts import Counts
from awe_automl.model.predictor import Predictor
from awe_automl.model.published import Links, PublishedLattice, Weighting
from awe_automl.model.tables import Tables
from awe_automl.model.target import Target
from awe_automl.model.trees import AveragedTrees, BoostedTrees, Corrections, Forest, Nodes, Support
from awe_automl.persistence.version_2 import tables
from awe_automl.persistence.version_2.arrays import ArrayReader, ArrayWriter
from awe_automl.persistence.version_2.fields import Fields, known, optional
from awe_automl.persistence.version_2.node_values import read_values, write_values


def _write_nodes(nodes: Nodes, arrays: ArrayWriter) -> None:
    arrays.add_narrowed(
        parent=nodes.parent,
        feature=nodes.feature,
        n_left=nodes.n_left,
        set_start=nodes.set_start,
        counts=nodes.sums,
    )
    arrays.add(sets=nodes.sets, missing=nodes.missing, unseen=nodes.unseen)
    write_values(nodes.values, nodes.parent, arrays)


def _read_forest(arrays: ArrayReader, binning: Binning, target: Target) -> Forest:
    parent = arrays.numbers("parent")
    nodes = Nodes(
        parent=parent,
        feature=arrays.numbers("feature"),
        n_left=arrays.numbers("n_left"),
        set_start=arrays.numbers("set_start"),
        sets=arrays.numbers("sets"),
        missing=arrays.numbers("missing"),
        unseen=arrays.numbers("unseen"),
        values=read_values(arrays, parent, target.n_classes),
        sums=arrays.numbers("counts"),
    )
    return Forest.from_nodes(nodes, binning, target)


def _write_averaged(trees: AveragedTrees, arrays: ArrayWriter) -> Fields:
    _write_nodes(trees.nodes(), arrays)
    return {
        "kind": "averaged_trees",
        "n_max_classify": float(trees.support.n_max_classify),
        "noise_exponent": float(trees.support.noise_exponent),
    }


def _read_averaged(
    predictor: Fields, arrays: ArrayReader, binning: Binning, target: Target
) -> Predictor:
    support = Support(float(predictor["n_max_classify"]), float(predictor["noise_exponent"]))
    return AveragedTrees(_read_forest(arrays, binning, target), support)


def _write_boosted(trees: BoostedTrees, arrays: ArrayWriter) -> Fields:
    _write_nodes(trees.nodes(), arrays)
    arrays.add_narrowed(rounds=trees.rounds)
    if (corrections := trees.corrections) is not None:
        arrays.add_narrowed(corrected_splits=corrections.splits)
        arrays.add(corrected_steps=corrections.steps)
    return {"kind": "boosted_trees"} | optional(advised=corrections is not None)


def _read_boosted(
    predictor: Fields, arrays: ArrayReader, binning: Binning, target: Target
) -> Predictor:
    corrections = None
    if predictor.get("advised"):
        corrections = Corrections(
            splits=arrays.positions("corrected_splits"),
            steps=arrays.floats("corrected_steps"),
        )
    forest = _read_forest(arrays, binning, target)
    return BoostedTrees(forest, arrays.positions("rounds"), corrections)


def _write_published(published: PublishedLattice, arrays: ArrayWriter) -> Fields:
    links, weighting = published.links(), published.weighting
    arrays.add_narrowed(
        first_link=links.first_link,
        child=links.children,
        feature=links.features,
        code=links.codes,
        counts=links.sums,
    )
    return {
        "kind": "published_lattice",
        "n_max_classify": float(weighting.n_max_classify),
        "noise_exponent": float(weighting.noise_exponent),
        "n_noise": float(weighting.n_noise),
        "probability_scaling_method": weighting.probability_scaling_method,
        "usefulness_model": weighting.usefulness_model,
    }


def _read_published(
    predictor: Fields, arrays: ArrayReader, binning: Binning, _: Target
) -> Predictor:
    links = Links(
        first_link=arrays.numbers("first_link"),
        children=arrays.numbers("child"),
        features=arrays.numbers("feature"),
        codes=arrays.numbers("code"),
        sums=arrays.numbers("counts"),
    )
    weighting = Weighting(
        n_max_classify=predictor["n_max_classify"],
        noise_exponent=predictor["noise_exponent"],
        n_noise=predictor["n_noise"],
        probability_scaling_method=predictor["probability_scaling_method"],
        usefulness_model=predictor["usefulness_model"],
    )
    return PublishedLattice.from_links(links, binning, weighting)


_READERS: dict[str, Callable[[Fields, ArrayReader, Binning, Target], Predictor]] = {
    "averaged_trees": _read_averaged,
    "boosted_trees": _read_boosted,
    "published_lattice": _read_published,
}


def write_predictor(predictor: Predictor, arrays: ArrayWriter) -> Fields:
    match predictor:
        case AveragedTrees():
            return _write_averaged(predictor, arrays)
        case BoostedTrees():
            return _write_boosted(predictor, arrays)
        case PublishedLattice():
            return _write_published(predictor, arrays)
        case Tables():
            return tables.write_tables(predictor, arrays)
    raise TypeError(f"A model file cannot hold a {type(predictor).__name__}.")


def read_predictor(
    predictor: Fields, arrays: ArrayReader, binning: Binning, target: Target, bin_counts: Counts
) -> Predictor:
    if predictor["kind"] == tables.KIND:
        return tables.read_tables(predictor, arrays, binning, target, bin_counts)
    return known(_READERS, predictor["kind"], "predictor")(predictor, arrays, binning, target)
