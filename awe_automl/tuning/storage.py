"""Opens an Optuna study, and refuses one that holds other work."""

import os
import time
from pathlib import Path
from typing import Any, NoReturn

import optuna
from optuna.samplers import BaseSampler
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from awe_automl.tuning.first_studies import FINGERPRINT

_IDENTITY = "awe_identity"  # the study's attribute that holds what it was run on
_FIRST_BYTES = b'{"op_code"'  # of a journal of Optuna's
# A killed process can leave the lock behind, and a write takes only milliseconds.
_STALE_LOCK_SECONDS = 5
# Workers that create one database's tables at the same moment collide. The loser waits for the
# winner, and tries again.
_CREATION_RETRIES, _SECONDS_BEFORE_RETRY = 2, 1


class _Journal(JournalFileBackend):
    """A journal that outlives a process killed in the middle of a line."""

    def __init__(self, path: Path) -> None:
        if path.exists():
            with path.open("rb") as stream:
                if not _FIRST_BYTES.startswith(stream.read(len(_FIRST_BYTES))):
                    raise ValueError(
                        f"storage names {str(path)!r}, which is not a journal of Optuna's. Pass "
                        "another path or, for a database, a URL such as sqlite:///study.db."
                    )
        self.path = path
        self.lock = JournalFileOpenLock(str(path), grace_period=_STALE_LOCK_SECONDS)
        super().__init__(str(path), self.lock)

    def _ends_in_mid_line(self) -> bool:
        with self.path.open("rb") as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
            return stream.read() not in (b"", b"\n")

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        if self._ends_in_mid_line():
            self.lock.acquire()  # by then, a writer that is still alive has finished its line
            try:
                os.truncate(self.path, self.path.read_bytes().rfind(b"\n") + 1)
            finally:
                self.lock.release()
        super().append_logs(logs)


def _create_or_load(storage: Any, name: str | None, sampler: BaseSampler) -> optuna.Study:
    retries_left = _CREATION_RETRIES
    while True:
        try:
            return optuna.create_study(
                storage=storage,
                sampler=sampler,
                study_name=name,
                direction="maximize",
                load_if_exists=True,
            )
        except Exception as error:
            if not retries_left or not type(error).__module__.startswith("sqlalchemy"):
                raise
        retries_left -= 1
        time.sleep(_SECONDS_BEFORE_RETRY)


def open_study(storage: Any, name: str | None, sampler: BaseSampler) -> optuna.Study:
    """`storage` is a database URL, the path of a journal file, or an Optuna storage."""
    if isinstance(storage, os.PathLike) or (isinstance(storage, str) and "://" not in storage):
        storage = JournalStorage(_Journal(Path(storage)))
    study = _create_or_load(storage, name or ("awe_automl" if storage else None), sampler)
    if study.directions != [optuna.study.StudyDirection.MAXIMIZE]:
        goal = " and ".join(direction.name.lower() for direction in study.directions)
        raise ValueError(
            f"The study {study.study_name!r} has the direction {goal}, but a search has one score "
            "to maximize. Pass another study_name or storage."
        )
    return study


def _refuse(study: optuna.Study, detail: str) -> NoReturn:
    raise ValueError(
        f"The study {study.study_name!r} was run with other data, folds or scoring ({detail}), so "
        "its scores cannot be compared with these. Pass another study_name or storage."
    )


def claim_study(study: optuna.Study, identity: dict[str, str], fingerprint: str | None) -> None:
    """Record what the study is run on, or check it. `fingerprint` is for a study from 0.1.0."""
    has_trials, recorded = bool(study.get_trials(deepcopy=False)), study.user_attrs
    if _IDENTITY in recorded:
        if changed := [
            name for name, digest in identity.items() if recorded[_IDENTITY].get(name) != digest
        ]:
            _refuse(study, f"it differs in its {' and '.join(changed)}")
        return
    if recorded.get(FINGERPRINT) != fingerprint:
        _refuse(study, "it differs in its targets, columns, folds or metric")
    if has_trials and fingerprint is None:
        _refuse(study, "its trials are not those of an AWESearchCV")
    study.set_user_attr(_IDENTITY, identity)
