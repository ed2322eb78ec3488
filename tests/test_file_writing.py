"""What the user has is never written over, and nothing is left lying about."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import awe_automl
from awe_automl.data.writing import replacing
from tests.sales import CLEAN, SALES, predictions, train, write


def spelled(name, way):
    Path("folder").mkdir()
    Path("link").symlink_to(name)
    Path("twin").hardlink_to(name)
    ways = {"plain": name, "absolute": Path(name).resolve(), "detour": f"folder/../{name}"}
    return ways.get(way, way)


@pytest.mark.parametrize("way", ["plain", "absolute", "detour", "link", "twin"])
@pytest.mark.parametrize("victim", ["clean.csv", "clean.awe"])
def test_an_output_never_replaces_an_input(victim, way, awe, sales):
    before, path = Path(victim).read_bytes(), spelled(victim, way)
    for command, option in [("predict", "--out"), ("explain", "--report"), ("drift", "--plot")]:
        assert "write over" in awe(command, "clean.awe", "clean.csv", option, path, fails=True)
    assert Path(victim).read_bytes() == before


def test_training_keeps_its_inputs_and_outputs_apart(awe, sales):
    write(CLEAN, "test.csv")
    for options in [
        ("--report", "./m.awe"),
        ("--report", "clean.csv"),
        ("--test", "test.csv", "--report", "test.csv"),
    ]:
        assert "write over" in train(awe, "clean.csv", *options, fails=True)
    SALES.to_parquet("towns", partition_cols=["town"])
    assert "write into" in train(awe, "towns", out="towns/m.awe", fails=True)


def test_redirection_does_not_reach_an_input(awe, sales):
    command = [sys.executable, "-m", "awe_automl", "predict", "clean.awe"]
    with Path("clean.csv").open("r+") as file:
        for more, streams in [
            (["-", "--out", "clean.csv"], {"stdin": file}),
            (["clean.csv"], {"stdout": file}),
        ]:
            done = subprocess.run([*command, *more], stderr=subprocess.PIPE, **streams)
            assert b"write over" in done.stderr
    assert Path("clean.csv").read_bytes() == CLEAN.encode()


def test_a_failed_command_leaves_the_old_output(awe, sales):
    write("old", "out.csv")
    awe("predict", "clean.awe", write(CLEAN + "Köln,many,4\n"), "--out", "out.csv", fails=True)
    assert Path("out.csv").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_the_next_save_deletes_a_killed_one_but_not_a_running_one(tmp_path):
    code = "import os, sys\nfrom awe_automl.data.writing import replacing\n"
    code += "with replacing(sys.argv[1]):\n    os._exit(9)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "killed"], check=False)
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(tmp_path / "slow"), replacing(tmp_path / "quick"):
        pass
    assert sorted(path.name for path in tmp_path.iterdir()) == ["quick", "slow"]


def test_a_label_that_is_no_formula_is_written_as_it_was(awe, sales):
    labels = np.where(SALES.units > 50, "+", "-")
    awe_automl.AWEClassifier().fit(SALES[["units"]], labels).save("m.awe")
    assert set(predictions(awe, "m.awe", "clean.csv")) == {"+", "-"}
