"""A small table of sales, and what the tests of files do with it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

_rng = np.random.default_rng(0)
SALES = pd.DataFrame(
    {
        "town": _rng.choice(["Malmö", "Köln", "L\u2019Aquila"], 200),
        "units": _rng.integers(1, 99, 200),
    }
)
SALES["profit"] = (SALES.units * 80.25 - 1500 + (SALES.town == "Köln") * 900).round(2)
CLEAN = SALES.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines(keepends=True)


def write(content, name="t.csv"):
    """`content` is bytes, text or a list of lines."""
    Path(name).write_bytes(content if isinstance(content, bytes) else "".join(content).encode())
    return name


def with_line(position, line):
    """The clean file with one more line, which is line `position + 2`."""
    return [HEADER, *LINES[:position], line, *LINES[position:]]


def train(awe, file, *options, target="profit", out="m.awe", fails=False):
    quick = ("--trials", 0, "--no-track", "--out", out)
    return awe("train", file, "--target", target, *quick, *options, fails=fails)


def output(printed, **options):
    return pd.read_csv(io.StringIO(printed), skip_blank_lines=False, **options)


def predictions(awe, *arguments):
    return output(awe("predict", *arguments))["prediction"].tolist()
