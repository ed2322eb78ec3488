"""Scores a model file by the rule in docs/model-file.md, with NumPy alone."""

import json

import numpy as np

STOP, LEFT = 0, 1


def predict(path, rows):
    """`rows` are lists of numbers, categories and None. Returns probabilities, or numbers."""
    file = dict(np.load(path))
    model = json.loads(file["model.json"])["model"]
    columns, calibration, target = model["columns"], model["calibration"], model["target"]
    edges = np.split(file["edges"], np.cumsum([column.get("n_edges", 0) for column in columns]))

    def route(node, row):
        cell, column = row[file["feature"][node]], columns[file["feature"][node]]
        if cell is None:
            return file["missing"][node]
        if "n_edges" in column and not isinstance(cell, str):
            code = int(np.sum(edges[file["feature"][node]] < cell))
        elif cell in column.get("categories", []):
            code = column.get("n_edges", -1) + 1 + column["categories"].index(cell)
        else:
            return file["unseen"][node]
        if (start := int(file["set_start"][node])) >= 0:
            return 2 - (int(file["sets"][start + code // 8]) >> code % 8 & 1)
        return 2 - (code < file["n_left"][node])

    def last_node(node, row):
        while file["left"][node] and (way := route(node, row)) != STOP:
            node = int(file["left"][node]) + (way != LEFT)
        return node

    ends = np.array([[last_node(root, row) for root in file["roots"]] for row in rows], dtype=int)
    scores = model["predictor"]["base"] + file["values"][ends].sum(axis=1)
    if target["kind"] == "classes" and scores.shape[1] == 1:
        scores = np.hstack([(model["link"] == "frequency") - scores, scores])
    if calibration["kind"] == "log_line":
        scores = np.log(np.maximum(scores + calibration["floor"], 1e-300))
    outputs = calibration["slope"] * scores + calibration["biases"]
    if target["kind"] == "number":
        return np.clip(outputs[:, 0] + target["centre"], *target.get("limits", [None, None]))
    if model["link"] == "logit" and outputs.shape[1] == 2:
        return 1 / (1 + np.exp(-outputs))
    odds = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
