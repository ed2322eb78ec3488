"""The model file: a zip archive of one JSON document and raw arrays. See docs/model-file.md."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from awe_automl import __version__
from awe_automl.data.writing import replacing
from awe_automl.models.base import AWEEstimator
from awe_automl.persistence.values import Decoder, Encoder

# To change the format: raise this, keep reading the older ones, add files of the new one to
# tests/stored_models, and update docs/model-file.md.
FORMAT_VERSION = 1
_DOCUMENT = "model.json"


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


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model. If that fails, any file already at `path` stays whole."""
    encoder = Encoder()
    document = {
        "format": "awe_automl",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "model": encoder.encode(saved_part(model)),
    }
    members = {_DOCUMENT: json.dumps(document, allow_nan=False).encode(), **encoder.members}
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            # A ZipInfo's date is fixed, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote. No code in the file is run.

    Raises ValueError if the file is damaged, or comes from a newer release.
    """
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                members = archive.infolist()
                # With nothing compressed, no file can unpack to more than its size.
                total = sum(max(member.file_size, member.compress_size) for member in members)
                if total > os.fstat(stream.fileno()).st_size or any(
                    m.compress_type for m in members
                ):
                    raise ValueError("its members are compressed, or larger than the file")
                document = json.loads(archive.read(_DOCUMENT))
                version = document["format_version"]
                if version <= FORMAT_VERSION:
                    return saved_part(Decoder(archive.read).decode(document["model"]))
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(
                f"{os.fspath(path)!r} is damaged, or is not an awe_automl model file "
                f"({str(error)[:200] or type(error).__name__}). Copy or save it again."
            ) from error
    raise ValueError(
        f"{os.fspath(path)!r} has format version {version}, which is newer than the "
        f"{FORMAT_VERSION} that awe_automl {__version__} reads. Upgrade awe_automl."
    )
