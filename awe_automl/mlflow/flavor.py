"""Saves, logs and loads models in MLflow's format, without pickle."""

import os
import shutil
import tempfile
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.models.model import ModelInfo

from awe_automl import __version__, persistence
from awe_automl.estimators.loading import load, saved_part
from awe_automl.mlflow import packaging
from awe_automl.mlflow.serving import MODEL_FILE, signature_for, with_params
from awe_automl.model.matching import MatchModel
lazy from awe_automl.mlflow.artifacts import write_artifacts

FLAVOR_NAME = "awe_automl"
_MODULE = "awe_automl.mlflow"


def _checked(model: Any, include_training_rows: bool) -> Any:
    best = saved_part(model)
    if isinstance(best.model_, MatchModel) and not include_training_rows:
        raise ValueError(
            "A match model is its training rows, so logging it publishes them. Pass "
            "include_training_rows=True if that is intended."
        )
    return best


def _listed(requirements: Any) -> list[str]:
    """MLflow takes a list of requirements, or the path of a file of them."""
    if isinstance(requirements, (str, os.PathLike)):
        return [f"-r {os.fspath(requirements)}"]
    return list(requirements or [])


def save_model(
    model: Any,
    path: str | os.PathLike[str],
    mlflow_model: Model | None = None,
    signature: ModelSignature | bool | None = None,
    input_example: Any = None,
    pip_requirements: Any = None,
    extra_pip_requirements: Any = None,
    conda_env: Any = None,
    code_paths: list[str] | None = None,
    metadata: dict[str, Any] | None = None,
    explain: Any = None,
    include_training_rows: bool = False,
) -> None:
    """Write a fitted estimator of ours, or the best of a search, as an MLflow model folder.

    The keywords are those of MLflow's own flavors, and two more. Rows of your data are written
    only if you pass them as `input_example` or `explain`.

    Parameters
    ----------
    explain : rows, optional
        Their explanations go into `explanations/`, and the first 50 into the report.
    include_training_rows : bool
        Must be true for a match model.
    """
    best, folder = _checked(model, include_training_rows), Path(path)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise FileExistsError(f"{str(folder)!r} exists and is not empty. Pass a new folder.")
    signature = (
        signature_for(best) if signature is None or signature is True else with_params(signature)
    )
    schema = best.model_.schema
    if isinstance(input_example, pd.DataFrame) and schema.named:
        named = input_example.set_axis(list(map(str, input_example)), axis=1)
        unused = set(schema.names) - set(schema.needed)
        input_example = named.drop(columns=list(unused), errors="ignore")  # such as identifiers
    requirements = None
    if conda_env is not None:
        conda_env = packaging.with_archive(conda_env)
        if pip_requirements is not None or extra_pip_requirements is not None:
            raise ValueError("Pass either conda_env or pip requirements, not both.")
    else:
        given = (
            packaging.default_requirements()
            if pip_requirements is None
            else _listed(pip_requirements)
        )
        requirements = list(
            dict.fromkeys([*given, *_listed(extra_pip_requirements), packaging.ARCHIVE])
        )
    mlflow_model = mlflow_model or Model()
    mlflow_model.add_flavor(
        FLAVOR_NAME,
        data=f"data/model/{MODEL_FILE}",
        estimator=type(best).__name__,
        awe_automl_version=__version__,
        format_version=persistence.FORMAT_VERSION,
    )
    # Whatever can fail on the user's input happens before the folder is touched.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # An example is a row of the user's data, and the signature does not need one.
        warnings.filterwarnings("ignore", ".*input example was not provided")
        data, extras = Path(scratch, "model"), Path(scratch, "extras")
        data.mkdir()
        (extras / packaging.ARCHIVE).parent.mkdir(parents=True)
        (extras / packaging.ARCHIVE).write_bytes(packaging.source_archive())
        best.save(data / MODEL_FILE)
        write_artifacts(model, extras, explain)
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=_MODULE,
            data_path=str(data),
            mlflow_model=mlflow_model,
            signature=signature,
            input_example=input_example,
            pip_requirements=requirements,
            conda_env=conda_env,
            code_paths=code_paths,
            metadata=metadata,
        )
        packaging.unpin_installers(folder)
        shutil.copytree(extras, folder, dirs_exist_ok=True)


def log_model(
    model: Any, artifact_path: str | None = None, *, name: str | None = None, **options: Any
) -> ModelInfo:
    """Log a fitted estimator of ours, or the best of a search, to the tracking store.

    It takes the keywords of `save_model`, and MLflow's `registered_model_name`,
    `await_registration_for`, `params`, `tags`, `model_type`, `step` and `model_id`.
    """
    _checked(model, options.get("include_training_rows", False))
    if name is None and artifact_path is None:
        name = "model"
    info: ModelInfo = Model.log(
        artifact_path=artifact_path,
        flavor=import_module(_MODULE),
        name=name,
        model=model,
        **options,
    )
    return info


def load_model(model_uri: str | os.PathLike[str], dst_path: str | None = None) -> Any:
    """Load the estimator from a model folder, or from a `models:/` or `runs:/` URI."""
    uri = os.fspath(model_uri)
    if dst_path is None and Path(uri).is_dir():
        return _load_folder(Path(uri), uri)
    with tempfile.TemporaryDirectory() as scratch:
        return _load_folder(
            Path(mlflow.artifacts.download_artifacts(uri, dst_path=dst_path or scratch)), uri
        )


def _load_folder(folder: Path, uri: str) -> Any:
    if FLAVOR_NAME not in Model.load(str(folder)).flavors:
        raise ValueError(f"{uri!r} is not an awe_automl model. Load it with its own flavor.")
    return load(folder / "data" / "model" / MODEL_FILE)
