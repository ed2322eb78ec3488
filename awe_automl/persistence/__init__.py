"""The model file: a zip archive of one JSON document and raw arrays. See docs/model-file.md."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import awe_automl
from awe_automl.data.writing import replacing
from awe_automl.estimators.base import AWEEstimator
from awe_automl.persistence.values import Decoder, Encoder

# To change the format: raise this, keep reading the older ones, add files of the new one to
# tests/stored_models, and update docs/model-file.md.
FORMAT_VERSION = 1
_DOCUMENT = "model.json"
_PACKED = "model_file"


def saved_part(model: Any) -> AWEEstimator:
    """The estimator that stands for `model` in a file: itself, or the best of a search."""
    check_is_fitted(model)
    best = getattr(model, "best_estimator_", model)
    if not isinstance(best, AWEEstimator):
        raise TypeError(
            f"Only awe_automl's own estimators can be saved this way; got {type(best).__name__}. "
            "Use mlflow.sklearn or skops for it."
        )
    return best


def _write(model: AWEEstimator, stream: IO[bytes]) -> None:
    encoder = Encoder()
    document = {
        "format": "awe_automl",
        "format_version": FORMAT_VERSION,
        "written_by": awe_automl.__version__,
        "model": encoder.encode(model),
    }
    members = {_DOCUMENT: json.dumps(document, allow_nan=False).encode(), **encoder.members}
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            # A ZipInfo's date is fixed, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content)


def _read(stream: IO[bytes], label: str) -> AWEEstimator:
    try:
        size = stream.seek(0, os.SEEK_END)
        with zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            # With nothing compressed, no file can unpack to more than its size.
            total = sum(max(member.file_size, member.compress_size) for member in members)
            if total > size or any(member.compress_type for member in members):
                raise ValueError("its members are compressed, or larger than the file")
            document = json.loads(archive.read(_DOCUMENT))
            version = document["format_version"]
            if version <= FORMAT_VERSION:
                return saved_part(Decoder(archive.read).decode(document["model"]))
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"{label} is damaged, or is not an awe_automl model file "
            f"({str(error)[:200] or type(error).__name__}). Copy or save it again."
        ) from error
    raise ValueError(
        f"{label} has format version {version}, which is newer than the {FORMAT_VERSION} that "
        f"awe_automl {awe_automl.__version__} reads. Upgrade awe_automl."
    )


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. If that fails, any file already at `path` stays whole."""
    best = saved_part(model)
    with replacing(path) as stream:
        _write(best, stream)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Raises ValueError if the file is damaged, or comes from a newer release.
    """
    with Path(path).open("rb") as stream:
        return _read(stream, repr(os.fspath(path)))


def _fitted_names(model: AWEEstimator) -> set[str]:
    return {"schema_", "binning_", *model._saved, *(f"_{name}" for name in model._optional)}


def packed(model: AWEEstimator) -> dict[str, Any]:
    """A model's attributes, with what was fitted replaced by the bytes of a model file.

    Parameters and labels stay outside the file, since they may be objects that it cannot hold.
    """
    public = next((own for own in type(model).__mro__ if own.__module__ == "awe_automl"), None)
    if public is None or not model.__sklearn_is_fitted__():
        return dict(vars(model))
    names, bare, stream = _fitted_names(model), public(), io.BytesIO()
    vars(bare).update({name: own for name, own in vars(model).items() if name in names})
    if "classes_" in names:
        bare.classes_ = np.arange(len(model.classes_))
    _write(bare, stream)
    rest = {name: own for name, own in vars(model).items() if name not in names - {"classes_"}}
    return {**rest, _PACKED: stream.getvalue()}


def unpacked(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes that `packed` stood for."""
    if _PACKED not in state:
        return state
    bare = _read(io.BytesIO(state[_PACKED]), "The pickled model")
    names = _fitted_names(bare)
    fitted = {name: own for name, own in vars(bare).items() if name in names}
    return fitted | {name: own for name, own in state.items() if name != _PACKED}
