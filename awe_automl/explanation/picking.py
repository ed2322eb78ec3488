"""Picks the few combinations that are worth a sentence."""

from collections.abc import Sequence

import numpy as np

from awe_automl.data import Floats
from awe_automl.model.lattice import Combination

# A reader takes in so many conditions. Each further one scales a line's strength down by this.
_SHORT, _LENGTH_DISCOUNT = 3, 0.15
# Nested combinations whose sizes are this close are about the same rows.
_SIMILAR_SIZE = 0.8


def merge_same(combinations: dict[int, Combination]) -> tuple[list[int], dict[int, int]]:
    """One node for each distinct combination, and each node's position among those."""
    line_of_key: dict[frozenset[tuple[int, int]], int] = {}
    nodes: list[int] = []
    line_of = {}
    for node, combination in combinations.items():
        line = line_of[node] = line_of_key.setdefault(frozenset(combination.items()), len(nodes))
        if line == len(nodes):
            nodes.append(node)
    return nodes, line_of


def _are_near_copies(first: Combination, second: Combination, sizes: tuple[float, float]) -> bool:
    shared = first.keys() & second.keys()
    if not all(first[feature] & second[feature] for feature in shared):
        return False
    nested = len(shared) == min(len(first), len(second))
    return nested and (min(sizes) > _SIMILAR_SIZE * max(sizes) or len(first) == len(second))


def pick_distinct(
    combinations: Sequence[Combination], sizes: Floats, strengths: Floats, top: int
) -> list[int]:
    """The strongest lines, without near-copies. A long one must be far stronger to be picked."""
    excess = np.maximum(np.fromiter(map(len, combinations), int) - _SHORT, 0)
    picked: list[int] = []
    for line in np.argsort(-strengths * _LENGTH_DISCOUNT**excess, kind="stable").tolist():
        if len(picked) >= top or strengths[line] <= 0:
            break
        if not any(
            _are_near_copies(combinations[line], combinations[other], (sizes[line], sizes[other]))
            for other in picked
        ):
            picked.append(line)
    return sorted(picked, key=lambda line: -strengths[line])
