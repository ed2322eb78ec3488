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
# A wheel holds these inside the package, and an sdist has their files elsewhere.
_MOVED_FOLDERS = ("build_inputs", "search_spaces")
# Every entry has one date. Zip files, and so wheels built from these, cannot date from 1970.
_ENTRY_TIME = 1_600_000_000
# zlib's own balance of size and time. tarfile would use the slowest level.
_COMPRESSION_LEVEL = 6


def _source_files() -> dict[str, Path]:
    """By their names in an sdist. A wheel holds what builds it, and so does a checkout."""
    installed = (_PACKAGE / "build_inputs").is_dir()
    inputs = _PACKAGE / "build_inputs" if installed else _PACKAGE.parent
    spaces = (_PACKAGE if installed else inputs) / "search_spaces"
    files = {name: inputs / name for name in ("pyproject.toml", "CMakeLists.txt", "README.md")}
    folders = {"native": inputs / "native", "search_spaces": spaces, "awe_automl": _PACKAGE}
    for name, folder in folders.items():
        for path in sorted(folder.rglob("*")):
            relative = path.relative_to(folder)
            if _SOURCE.fullmatch(path.name) and relative.parts[0] not in _MOVED_FOLDERS:
                files[f"{name}/{relative.as_posix()}"] = path
    return files


@cache
def source_archive() -> bytes:
    """An sdist of the installed package."""
    contents = {name: path.read_bytes() for name, path in _source_files().items()}
    contents["PKG-INFO"] = (
        f"Metadata-Version: 2.1\nName: awe-automl\nVersion: {__version__}\n".encode()
    )
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=_COMPRESSION_LEVEL) as archive:
        for name, content in contents.items():
            # A bare entry says nothing of this machine's users.
            entry = tarfile.TarInfo(f"{_STEM}/{name}")
            entry.size, entry.mtime = len(content), _ENTRY_TIME
            archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


def with_archive(conda_env: Any) -> dict[str, Any]:
    """A conda environment, given as a mapping or a YAML file, that also installs this package."""
    is_path = isinstance(conda_env, (str, os.PathLike))
    given = yaml.safe_load(Path(conda_env).read_bytes()) if is_path else conda_env
    dependencies = given.get("dependencies", [])
    pip_sections = [entry for entry in dependencies if isinstance(entry, dict) and "pip" in entry]
    from_conda = [entry for entry in dependencies if entry not in pip_sections]
    from_pip = [name for section in pip_sections for name in section["pip"]]
    if not any(re.match(r"pip\b(?!-)", str(package)) for package in from_conda):
        from_conda.append("pip")
    return {
        **given,
        "dependencies": [*from_conda, {"pip": list(dict.fromkeys([*from_pip, ARCHIVE]))}],
    }


def unpin_installers(folder: Path) -> None:
    """MLflow pins pip to this environment's, but one that came with Python may be on no index."""
    path = folder / "python_env.yaml"
    environment = yaml.safe_load(path.read_bytes())
    pinned = environment["build_dependencies"]
    environment["build_dependencies"] = [name.partition("==")[0] for name in pinned]
    path.write_text(yaml.safe_dump(environment, sort_keys=False))


def default_requirements() -> list[str]:
    return [*(f"{name}=={metadata.version(name)}" for name in _PINNED), ARCHIVE]
