import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, make_base, post, server

pytestmark = pytest.mark.install
UV = Path(sys.executable).with_name("uv")


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_install_trains_logs_and_serves(source, store, tmp_path):
    requirement = f"awe-automl @ git+{ROOT.as_uri()}"
    if source == "wheel":
        # uv builds the wheel from the sdist, so this proves both.
        run(UV, "build", "--quiet", "--out-dir", tmp_path / "dist", ROOT)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    folder = tmp_path / "env" / "bin"
    run(UV, "venv", "--quiet", "--python", sys.executable, folder.parent)
    run(
        UV,
        "pip",
        "install",
        "--quiet",
        "--python",
        folder / "python",
        requirement,
        "pytest",
        "hypothesis",
    )
    X, y = make_base()
    X.assign(status=y).to_csv("data.csv", index=False)
    environment = {
        name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
    }
    run(
        folder / "awe",
        "train",
        "data.csv",
        "--target",
        "status",
        "--trials",
        2,
        "--register",
        "m",
        env=environment,
    )
    with server(
        "models", "serve", "-m", "models:/m/1", "--env-manager", "local", bin_folder=folder
    ) as address:
        served = post(address, json.dumps({"dataframe_records": X.to_dict("records")}))
    assert (served == y).mean() > 0.8
    if source == "wheel":
        run("cp", "-r", ROOT / "tests", tmp_path)
        files = [
            f"tests/test_{topic}.py"
            for topic in ("published", "averaged", "boosted", "match", "model_file")
        ]
        run(folder / "pytest", "-q", *files, env=environment | {"AWE_VECTORS": "off"})
