"""A logged model's requirements. The package is on no index, so the model carries its source."""

import io
import os
import re
import tarfile
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

from awe_automl import __version__

_PACKAGE = Path(__file__).parents[1]
_STEM = f"awe_automl-{__version__}"
# MLflow copies a model's `wheels` folder into the environments that it builds.
ARCHIVE = f"wheels/{_STEM}.tar.gz"
_PINNED = ("mlflow", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")
_SOURCE = re.compile(r".*\.(py|pyi|typed|html|toml|cpp|hpp)")


@cache
def source_archive() -> bytes:
    """An sdist of the installed package. A wheel holds what builds it, and so does a checkout."""
    installed = (_PACKAGE / "build_inputs").is_dir()
    inputs = _PACKAGE / "build_inputs" if installed else _PACKAGE.parent
    spaces = (_PACKAGE if installed else inputs) / "search_spaces"
    files = {name: inputs / name for name in ("pyproject.toml", "CMakeLists.txt", "README.md")}
    for name, folder in {
        "native": inputs / "native",
        "search_spaces": spaces,
        "awe_automl": _PACKAGE,
    }.items():
        for path in sorted(folder.rglob("*")):
            relative = path.relative_to(folder)
            if _SOURCE.fullmatch(path.name) and relative.parts[0] not in (
                "build_inputs",
                "search_spaces",
            ):
                files[f"{name}/{relative.as_posix()}"] = path
    contents = {name: path.read_bytes() for name, path in files.items()}
    contents["PKG-INFO"] = (
        f"Metadata-Version: 2.1\nName: awe-automl\nVersion: {__version__}\n".encode()
    )
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=6) as archive:
        for name, content in contents.items():
            # A bare entry says nothing of this machine's users. Zip files cannot date from 1970.
            entry = tarfile.TarInfo(f"{_STEM}/{name}")
            entry.size, entry.mtime = len(content), 1_600_000_000
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


def with_archive(conda_env: Any) -> dict[str, Any]:
    """A conda environment, given as a mapping or a YAML file, that also installs this package."""
    is_path = isinstance(conda_env, (str, os.PathLike))
    given = yaml.safe_load(Path(conda_env).read_bytes()) if is_path else conda_env
    dependencies = given.get("dependencies", [])
    from_conda = [own for own in dependencies if not (isinstance(own, dict) and "pip" in own)]
    from_pip = [name for own in dependencies if own not in from_conda for name in own["pip"]]
    if not any(re.match(r"pip\b(?!-)", str(own)) for own in from_conda):
        from_conda.append("pip")
    return {
        **given,
        "dependencies": [*from_conda, {"pip": list(dict.fromkeys([*from_pip, ARCHIVE]))}],
    }


def default_requirements() -> list[str]:
    return [*(f"{name}=={metadata.version(name)}" for name in _PINNED), ARCHIVE]
