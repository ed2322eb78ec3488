"""Scores a model file by the rule in docs/model-file.md, with NumPy alone."""

import json

import numpy as np

STOP, LEFT, RIGHT = 0, 1, 2
MISSING, UNSEEN = "missing", "unseen"


def node_values(file):
    if "inherited_values" not in json.loads(file["model.json"]).get("requires", []):
        return file["values"]
    flags = np.unpackbits(file["value_flags"], 1, file["counts"].shape[1], "little") == 1
    values = np.zeros(flags.shape)
    values[flags] = file["value_changes"]
    for node, parent in enumerate(file["parent"].repeat(2), 1):
        values[node] = np.where(flags[node], values[node], values[parent])
    return values


def code_of(cell, column, edges):
    if cell is None:
        return MISSING
    if "n_edges" in column and not isinstance(cell, str):
        return int(np.sum(edges < cell))
    if cell in column.get("categories", []):
        return column.get("n_edges", -1) + 1 + column["categories"].index(cell)
    return UNSEEN


def coded(file, rows):
    columns = json.loads(file["model.json"])["model"]["columns"]
    edges = np.split(file["edges"], np.cumsum([column.get("n_edges", 0) for column in columns]))
    return [list(map(code_of, row, columns, edges[:-1], strict=True)) for row in rows]


def route(file, split, row):
    if (code := row[file["feature"][split]]) in (MISSING, UNSEEN):
        return file[code][split]
    if (start := int(file["set_start"][split])) >= 0:
        return LEFT if int(file["sets"][start + code // 8]) >> code % 8 & 1 else RIGHT
    return LEFT if code < file["n_left"][split] else RIGHT


def tree_scores(file, rows):
    values = node_values(file)
    split_of = {node: split for split, node in enumerate(file["parent"].tolist())}

    def value(split, row, node=0):
        while split is not None and (way := int(route(file, split, row))) != STOP:
            split = split_of.get(node := 2 * split + way)
        return values[node] * (node > 0)

    trees = np.flatnonzero(file["parent"] == 0).tolist()
    return np.array([sum((value(tree, row) for tree in trees), values[0]) for row in rows])


def table_scores(file, model, rows):
    axes, positions = [], iter(file["positions"].tolist())
    for feature in model["predictor"]["axes"]:
        column = model["columns"][feature]
        codes = [*range(column.get("n_edges", -1) + 1 + len(column.get("categories", [])))]
        codes += [UNSEEN] * ("has_other" in column) + [MISSING] * ("has_missing" in column)
        axes.append((feature, {code: next(positions) for code in codes}))
    scores = np.tile(file["intercept"], (len(rows), 1))
    listed, values = iter(file["listed"].tolist()), iter(file["values"])
    for term in model["predictor"]["terms"]:
        sides = [axes[number] for number in term["axes"]]
        shape = [max(position_of.values()) + 1 for _, position_of in sides]
        places = [next(listed) for _ in range(term.get("n_listed", 0))] or range(np.prod(shape))
        value_at = {place: next(values) for place in places}
        for row, score in zip(rows, scores, strict=True):
            at = [position_of.get(row[feature]) for feature, position_of in sides]
            if None not in at:
                score += value_at.get(np.ravel_multi_index(at, shape), 0)
    return scores


def predict(path, rows):
    """`rows` are lists of numbers, categories and None. Returns probabilities, or numbers."""
    file = dict(np.load(path))
    model = json.loads(file["model.json"])["model"]
    calibration, target, rows = model["calibration"], model["target"], coded(file, rows)
    has_tables = model["predictor"]["kind"] == "tables"
    scores = table_scores(file, model, rows) if has_tables else tree_scores(file, rows)
    if target["kind"] == "classes" and scores.shape[1] == 1:
        scores = np.hstack([(model["link"] == "frequency") - scores, scores])
    if calibration["kind"] == "log_line":
        scores = np.log(np.maximum(scores + calibration["floor"], 1e-300))
    outputs = calibration["slope"] * scores + calibration["biases"] + calibration.get("offset", 0)
    if target["kind"] == "number":
        return np.clip(outputs[:, 0], *calibration.get("limits", [None, None]))
    if model["link"] == "logit" and outputs.shape[1] == 2:
        return 1 / (1 + np.exp(-outputs))
    odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
