from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Codes = NDArray[np.int16]
_Ids = NDArray[np.int32]
_Indices = NDArray[np.uint32]
_Shapes = Sequence[tuple[int, int]]
_Layouts = Sequence[tuple[int, int, int]]

def vector_path() -> str: ...
def set_time_limit(seconds: float) -> None: ...
def split_objects(column: NDArray[Any]) -> tuple[_Floats | None, _Ids | None, list[Any]]: ...
def short_edges(values: _Floats, weights: _Floats | None, n_bins: int) -> _Floats: ...
def count_codes(
    codes: _Codes, n_codes: Sequence[int], values: _Floats, weights: _Floats | None, n_classes: int
) -> _Floats: ...
def encode(
    columns: Sequence[tuple[_Floats | None, _Ids | None, Sequence[int], _Floats, int]],
    n_rows: int,
    n_threads: int,
) -> _Codes: ...

class Lattice:
    n_features: int
    n_classes: int
    n_nodes: int
    first_link: _Indices
    children: _Indices
    features: NDArray[np.uint16]
    sums: _Floats
    def with_sums(self, sums: _Floats) -> Lattice: ...
    def describe_links(
        self, links: Sequence[int], n_codes: Sequence[int]
    ) -> list[tuple[int, int, int]]: ...
    def effects_by_code(
        self, n_codes: Sequence[int], shares: _Floats, terms: _Floats
    ) -> _Floats: ...

class Trace:
    parents: list[int]
    links: list[int]
    flows: _Floats
    contributions: _Floats
    estimates: _Floats

class LatticeTooLarge(Exception): ...

class Scaling:
    __members__: ClassVar[dict[str, Scaling]]

class Usefulness:
    __members__: ClassVar[dict[str, Usefulness]]

def grow_published(
    codes: _Codes,
    shapes: _Shapes,
    labels: _Floats,
    n_classes: int,
    max_fully_connected_depth: int,
    max_depth: int,
    features_per_node: int,
    n_min_to_add_leaf: int,
    node_split_fraction: float,
    seed: int,
    max_links: int,
    n_threads: int,
) -> Lattice: ...
def published_link_codes(lattice: Lattice) -> NDArray[np.uint16]: ...
def published_from_links(
    n_features: int,
    n_classes: int,
    first_link: NDArray[Any],
    children: NDArray[Any],
    features: NDArray[Any],
    codes: NDArray[Any],
    sums: _Floats,
) -> Lattice: ...

class Published:
    def __init__(
        self,
        lattice: Lattice,
        n_max_classify: float,
        noise_exponent: float,
        n_noise: float,
        scaling: Scaling,
        usefulness: Usefulness,
    ) -> None: ...
    def estimate(
        self, codes: _Codes, with_contributions: bool, n_threads: int
    ) -> tuple[_Floats, _Floats]: ...
    def trace(self, row: _Codes) -> Trace: ...

class Additive:
    lattice: Lattice
    values: _Floats
    @staticmethod
    def from_nodes(
        arrays: dict[str, NDArray[Any]], layouts: _Layouts, n_classes: int
    ) -> Additive: ...
    def splits(self, layouts: _Layouts) -> dict[str, NDArray[Any]]: ...
    def estimate(
        self, codes: _Codes, with_contributions: bool, n_threads: int
    ) -> tuple[_Floats, _Floats]: ...
    def trace(self, row: _Codes) -> Trace: ...
    def count(
        self, codes: _Codes, values: _Floats, weights: _Floats | None, n_threads: int
    ) -> _Floats: ...

class Shapley:
    def __init__(self, trees: Additive, gauss_legendre: Callable[[int], Any]) -> None: ...
    def values(self, codes: _Codes, n_threads: int) -> _Floats: ...

def changes_of(
    parent: NDArray[Any], values: _Floats, most: int
) -> tuple[NDArray[np.uint8], _Floats] | None: ...
def values_of(
    parent: NDArray[Any], flags: NDArray[Any], changes: _Floats, width: int
) -> _Floats: ...
def support(sizes: _Floats, n_max_classify: float, noise_exponent: float) -> _Floats: ...
def average(lattice: Lattice, n_max_classify: float, noise_exponent: float) -> Additive: ...
def hash_features(codes: _Codes, values: _Floats) -> list[int]: ...
def hash_rows(
    codes: _Codes, features: Sequence[int], seed: int, n_threads: int
) -> NDArray[np.uint64]: ...

class TrainingRows:
    def __init__(
        self,
        codes: _Codes,
        order: NDArray[np.intp],
        given_codes: _Codes,
        shapes: _Shapes,
        features: Sequence[int],
        values: _Floats,
        weights: _Floats,
        tempered_values: _Floats,
        observations: _Floats,
        turns: _Indices,
        n_classes: int,
        unit: float,
        centre: float,
        deviation: float,
        grouped: bool,
        seed: int,
    ) -> None: ...

class SplitSettings:
    def __init__(
        self,
        max_depth: int,
        feature_fraction: float,
        min_leaf_rows: float,
        random_cut_rows: int,
        max_scanned_rows: int,
        l2: float = ...,
        monotonic: Sequence[int] = ...,
    ) -> None: ...

class BranchGrower:
    def __init__(
        self, rows: TrainingRows, judges: NDArray[Any], n_folds: int, n_threads: int
    ) -> None: ...
    def __len__(self) -> int: ...
    def grow(
        self,
        n_branches: int,
        settings: SplitSettings,
        max_rows: int,
        max_nodes: int,
        n_shortlisted: int,
        n_threads: int,
    ) -> None: ...
    def validate(
        self, chosen: Sequence[int], supports: Sequence[tuple[float, float]], n_threads: int
    ) -> tuple[_Floats, _Floats]: ...
    def join(self, chosen: Sequence[int]) -> Lattice: ...

class Loss: ...
class SquaredError(Loss): ...

class LogLoss(Loss):
    def __init__(self, n_classes: int) -> None: ...

class Booster:
    n_nodes: int
    def __init__(
        self,
        rows: TrainingRows,
        loss: Loss,
        split: SplitSettings,
        learning_rate: float,
        subsample: float,
        max_rows: int,
        max_nodes: int,
        n_folds: int,
        n_members: int,
        advice: Sequence[int],
        advice_strength: float,
        advice_margin: float,
        judging_weights: _Floats,
        n_threads: int,
    ) -> None: ...
    def advance(self, n_rounds: int, n_threads: int) -> list[float]: ...
    def held_out_scores(self, n_rounds: int, judges: NDArray[Any]) -> _Floats: ...
    def finish(self, n_rounds: int) -> tuple[Additive, _Indices, _Floats]: ...

def apply_advice(
    nodes: Sequence[tuple[int, int, int, float]],
    strength: float,
    margin: float,
    values: Sequence[float],
) -> list[float]: ...

class Matcher:
    cells: _Floats
    labels: _Ids
    score_factor: float
    def __init__(self, cells: _Floats, labels: _Ids, score_factor: float) -> None: ...
    def vote(
        self, queries: _Floats, tie_depth: int, targets: _Floats | None, n_threads: int
    ) -> tuple[_Ids, _Floats]: ...
    def probabilities(self, queries: _Floats, n_threads: int) -> _Floats: ...
    def neighbors(self, query: _Floats) -> _Indices: ...

N_LANES: int
MOST_CELLS: int
_Sides = Sequence[tuple[int, int, int]]

class Grids:
    def __init__(
        self,
        axes: Sequence[tuple[int, NDArray[Any], int]],
        grids: Sequence[tuple[Sequence[int], NDArray[Any] | None]],
    ) -> None: ...
    def cells(self, codes: _Codes) -> _Indices: ...
    def count(
        self,
        codes: _Codes,
        values: _Floats,
        weights: _Floats | None,
        n_classes: int,
        n_threads: int,
    ) -> list[_Floats]: ...

class Lookup:
    def __init__(
        self,
        grids: Grids,
        values: Sequence[_Floats],
        shares: Sequence[Sequence[tuple[int, float]]],
        start: _Floats,
    ) -> None: ...
    def add_up(self, codes: _Codes, n_threads: int) -> _Floats: ...

def make_monotonic(sides: _Sides, weights: _Floats, values: _Floats) -> _Floats: ...
def order_joins(sides: _Sides, weights: _Floats, values: _Floats) -> _Floats: ...
def take_means(
    weights: _Floats, values: _Floats, groupings: Sequence[NDArray[Any]], n_rounds: int
) -> tuple[_Floats, list[_Floats]]: ...

class StepSettings:
    def __init__(self, rate: float, n_steps: int, l2: float, row_weight: float) -> None: ...

class TableBooster:
    start: tuple[NDArray[np.float32], float, float]
    def __init__(
        self,
        rows: TrainingRows,
        loss: Loss,
        holds_out: bool,
        judges: NDArray[Any],
        weights: _Floats,
    ) -> None: ...
    def probe(
        self,
        grids: Grids,
        sides: Sequence[_Sides],
        n_rows: int,
        settings: StepSettings,
        n_threads: int,
    ) -> NDArray[np.float32]: ...
    def add(
        self, grids: Grids, sides: Sequence[_Sides], lanes: NDArray[Any], n_threads: int
    ) -> list[int]: ...
    def drop(self, term: int) -> None: ...
    def mark(self) -> None: ...
    def rewind(self) -> None: ...
    def shift(self, values: _Floats) -> None: ...
    def set_values(self, term: int, values: _Floats) -> None: ...
    def sweep(self, settings: StepSettings, n_threads: int) -> None: ...
    def loss(self, n_threads: int) -> float: ...
    def dispersion(self, n_threads: int) -> float: ...
    def loss_without(self, terms: Sequence[int], n_threads: int) -> float: ...
    def held_out_scores(self, n_threads: int) -> NDArray[np.float32]: ...
    def values(self, term: int) -> NDArray[np.float32]: ...
    def curvatures(self, term: int, n_threads: int) -> _Floats: ...
