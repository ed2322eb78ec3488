"""Runs the tests of the core against a sanitized build: python tests/sanitized.py FOLDER"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

TOPICS = (
    "published",
    "averaged",
    "boosted",
    "growing",
    "losses",
    "tables_core",
    "tables_fit",
    "tables_shapley",
    "match",
    "model_file",
    "fitted_model",
    "frames",
    "explanation",
    "held_out",
    "signal",
)

if "ASAN_OPTIONS" not in os.environ:
    # Python is not sanitized, so the runtime must be loaded first. It needs the C++ library in
    # order to follow exceptions.
    libraries = [
        subprocess.check_output(["c++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    settings = {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0"}
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | settings)

import pytest

import awe_automl

[library] = Path(sys.argv[1]).glob("awe_automl/_core*.so")
spec = importlib.util.spec_from_file_location("awe_automl._core", library)
awe_automl._core = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(awe_automl._core)
files = [f"tests/test_{topic}.py" for topic in TOPICS]
sys.exit(pytest.main([*files, "-q", "--capture=sys", "-k", "not public_data and not shap"]))
