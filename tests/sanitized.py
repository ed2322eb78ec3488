"""Runs the tests of the core against a sanitized build: python tests/sanitized.py FOLDER

Each pytest worker then loads this file as a plugin, which puts that build in place of the core.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import awe_automl

TOPICS = (
    "published",
    "averaged",
    "boosted",
    "growing",
    "losses",
    "tables_core",
    "tables_fit",
    "tables_shapley",
    "trees_shapley",
    "match",
    "model_file",
    "fitted_model",
    "frames",
    "explanation",
    "held_out",
    "signal",
)


def run_tests(folder):
    # Python is not sanitized, so the runtime must be loaded first. It needs the C++ library in
    # order to follow exceptions.
    libraries = [
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    [core] = Path(folder).resolve().glob("awe_automl/_core*.so")
    settings = {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",
        "AWE_SANITIZED_CORE": str(core),
    }
    command = [sys.executable, "-m", "pytest", "-p", "tests.sanitized", "-q", "--capture=sys"]
    command += ["-n", "2", "--dist", "worksteal", "-k", "not public_data and not to_shap"]
    files = [f"tests/test_{topic}.py" for topic in TOPICS]
    os.execve(sys.executable, command + files, os.environ | settings)


def use_core(path):
    spec = importlib.util.spec_from_file_location("awe_automl._core", path)
    awe_automl._core = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(awe_automl._core)


if __name__ == "__main__":
    run_tests(sys.argv[1])
else:
    use_core(os.environ["AWE_SANITIZED_CORE"])
