"""The top of a lattice, or one round of a boosted one, as a diagram."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from awe_automl.drawing import DOWN, GREY, UP, axes_for, plain
from awe_automl.explanation.lattice_overview import LatticeOverview
from awe_automl.explanation.picking import merge_same
from awe_automl.explanation.wording import amount_text, count_text, percent_text
from awe_automl.model.trees import BoostedTrees
from awe_automl.report.model_plots import overview_of


@dataclass
class _Box:
    node: int
    text: str
    step: float = 0.0
    children: list[_Box] = field(default_factory=list)


def _top_boxes(
    overview: LatticeOverview, root_links: Any, output: int, widths: tuple[int, ...]
) -> _Box:
    """The most influential children at each level, with equal combinations shown once."""
    model, lattice = overview.model, overview.lattice
    first_link, sizes = lattice.first_link, lattice.counts.sizes

    def children(links: Any, depth: int) -> list[_Box]:
        if depth == len(widths):
            return []
        links = links[sizes[overview.children[links]] >= model.row_weights.least_shown]
        # Each link is read alone, so that a box shows just the condition that it adds.
        nodes, conditions = lattice.follow([0] * len(links), links.tolist())
        del conditions[0]
        distinct, line_of = merge_same(conditions)
        lines = np.array([line_of[node] for node in nodes], dtype=np.intp)
        terms = model.target.for_each_class(overview.terms[links])[:, output]
        influences = np.bincount(lines, overview.shares[links] * np.abs(terms))
        boxes: list[_Box] = []
        features = []
        for line in np.argsort(-influences, kind="stable"):
            features.append(next(iter(conditions[distinct[line]])))
            if len(boxes) < widths[depth] and features.count(features[-1]) <= 2:
                merged = np.unique(overview.children[links[lines == line]])
                below = np.concatenate(
                    [np.arange(first_link[node], first_link[node + 1]) for node in merged.tolist()]
                )
                text = overview.evidence.text(conditions[distinct[line]])
                boxes.append(
                    _Box(
                        distinct[line],
                        text,
                        terms[lines == line].sum(),
                        children=children(below, depth + 1),
                    )
                )
        return boxes

    return _Box(0, "all rows", children=children(root_links, 0))


def plot_lattice(model: Any, label: Any = None, round: int | None = None, ax: Any = None) -> Any:
    """The most influential conditions under the root, each with what refines it most.

    For a boosted model, `round` draws the top of that round instead (its first member's).
    """
    overview = overview_of(model)
    if not isinstance(overview, LatticeOverview):
        raise TypeError(
            "A table model has no lattice to draw. Draw one of its terms_ with plot_table."
        )
    target, root_links = overview.model.target, np.arange(overview.lattice.first_link[1])
    if round is not None:
        predictor = overview.model.predictor
        rounds = predictor.rounds if isinstance(predictor, BoostedTrees) else np.empty(0)
        if round not in rounds:
            raise ValueError(
                "round must be a round of a boosted model, from 0 to n_estimators_ - "
                f"1; got {round!r}."
            )
        root_links = 2 * np.flatnonzero(rounds == round)[0] + np.arange(2)
    output, widths = overview.default_output(label), (4, 2) if round is None else (2, 2, 2)
    root = _top_boxes(overview, root_links, output, widths)
    counts, n_classes = overview.lattice.counts, target.n_classes
    ax = axes_for(ax, 9.5, 5.2)
    n_leaves = 0

    def draw(box: _Box, depth: int) -> float:
        nonlocal n_leaves
        below = [draw(child, depth + 1) for child in box.children]
        height = float(np.mean(below)) if below else n_leaves
        n_leaves += not below
        for other in below:
            ax.plot(
                [depth, depth + 0.5, depth + 0.5, depth + 1],
                [height, height, other, other],
                color=GREY,
                linewidth=0.8,
            )
        means = counts[box.node].means
        # One class of many says little about most boxes, so each shows its own commonest.
        shown = int(means.argmax()) if n_classes > 2 and label is None else output
        finding = percent_text(means[shown]) if n_classes else f"mean {amount_text(means[0])}"
        if n_classes:
            finding += f" {plain(target.output_name(shown), 22)}"
        finding = f"{count_text(counts[box.node].sizes)} rows, {finding}"
        if round is not None and depth:
            finding += f", {box.step:+.3g}"
        lines = textwrap.wrap(box.text, 44 if round is None else 30, max_lines=2, placeholder=" …")
        rises = means[output] > counts[0].means[output]
        colour = GREY if depth == 0 or shown != output else UP if rises else DOWN
        frame = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": colour}
        text = "\n".join([*(plain(line, 60) for line in lines), finding])
        ax.text(depth, height, text, ha="center", va="center", fontsize=8, bbox=frame)
        return height

    draw(root, 0)
    ax.set(xlim=(-0.4, len(widths) + 0.5), ylim=(n_leaves - 0.4, -0.6))
    ax.set_axis_off()
    return ax
