import contextlib
import io
import json
import os
import zipfile

import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl import AWEClassifier, persistence
from tests.support import ESTIMATORS, MODELS, ROOT, fitted, make_base, outputs

STORED = ROOT / "tests" / "stored_models"


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def stored_rows():
    return pd.DataFrame(json.loads((STORED / "rows.json").read_text()))


@pytest.mark.parametrize("version", range(1, persistence.FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_format_version_still_opens(name, version):
    model = awe_automl.load(STORED / f"{name}.v{version}.awe")
    expected = json.loads((STORED / f"outputs.v{version}.json").read_text())[name]
    np.testing.assert_allclose(outputs(model, stored_rows()).astype(float), expected, rtol=1e-12)
    if hasattr(model, "explain"):
        assert model.explain(stored_rows()).reasons(0)["reason"].size
        assert "Most influential" in str(model.describe())


def test_parameters_survive(base, tmp_path):
    X, y = base
    X["day"] = pd.date_range("2020-01-01", periods=500)
    parameters = {
        "bin_edges": {"day": [pd.Timestamp("2020-06-01")], 0: (1, np.inf)},
        "class_weight": {"churn": 2},
        "decision_threshold": 0.3,
    }
    AWEClassifier(**parameters).fit(X, y).save(tmp_path / "m.awe")
    assert (
        awe_automl.load(tmp_path / "m.awe").get_params() == AWEClassifier(**parameters).get_params()
    )


def test_a_lattice_keeps_no_training_rows(tmp_path):
    sizes = []
    for n in (2000, 40_000):
        X, y = make_base(n)
        awe_automl.AWE_ML().fit(X, y).save(tmp_path / "m.awe")
        sizes.append((tmp_path / "m.awe").stat().st_size)
    assert sizes[1] < 1.5 * sizes[0]


def test_a_newer_or_compressed_file_is_refused(tmp_path):
    members = members_of((STORED / "AWEClassifier.v1.awe").read_bytes())
    write_members(tmp_path / "m.awe", members | {"model.json": b'{"format_version": 99}'})
    with pytest.raises(ValueError, match=r"version 99.*Upgrade"):
        awe_automl.load(tmp_path / "m.awe")
    write_members(tmp_path / "m.awe", {"model.json": b" " * 10**7}, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        awe_automl.load(tmp_path / "m.awe")


def test_a_failed_save_leaves_the_old_file(base, tmp_path, monkeypatch):
    model, path = AWEClassifier().fit(*base), tmp_path / "m.awe"
    path.write_text("old")

    def full_disk(_):
        raise OSError("no space")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        model.save(path)
    assert [own.read_text() for own in tmp_path.iterdir()] == ["old"]


def damaged(content, random):
    content, start = bytearray(content), random.integers(len(content))
    kind = random.integers(4)
    if kind == 0:
        del content[start:]
    elif kind == 1:
        del content[start : start + random.integers(1, 9)]
    else:
        content[start] ^= 1 << random.integers(8) if kind == 2 else 255
    return bytes(content)


def test_damaged_files_fail_clearly_or_load_whole(tmp_path):
    random, path, rows = np.random.default_rng(0), tmp_path / "m.awe", stored_rows()
    for name in MODELS:
        original = STORED / f"{name}.v1.awe"
        expected = outputs(awe_automl.load(original), rows)
        for _ in range(150):
            path.write_bytes(damaged(original.read_bytes(), random))
            try:
                model = awe_automl.load(path)
            except ValueError as error:
                assert "is damaged" in str(error)  # noqa: PT017
            else:
                assert np.array_equal(outputs(model, rows), expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_forged_files_cannot_crash_the_core(tmp_path):
    """The checksums are right here, so only validation stands between the file and native code."""
    random, path, rows = np.random.default_rng(0), tmp_path / "m.awe", stored_rows()
    n_loaded = n_refused = 0
    for name in MODELS:
        members = members_of((STORED / f"{name}.v1.awe").read_bytes())
        for _ in range(150):
            member = random.choice([own for own in members if members[own]])
            write_members(path, members | {member: damaged(members[member], random)})
            try:
                model = awe_automl.load(path)
            except ValueError:
                n_refused += 1
                continue
            n_loaded += 1
            with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
                model.predict(rows)
                model.explain(rows).reasons(0)
                model.feature_effects(0)
    assert min(n_loaded, n_refused) > 100


def test_a_cycle_is_refused(base):
    engine = AWEClassifier().fit(*base).engine_
    children = engine.lattice.children
    children[-1] = 1
    with pytest.raises(ValueError, match="cycle"):
        engine.from_state(engine.state() | {"children": children})


def store_models():
    """Run once for each new format version: python -m tests.test_model_file"""
    X, y = make_base(120)
    X.loc[::9, ["charge", "plan"]] = None
    if not (STORED / "rows.json").exists():
        (STORED / "rows.json").write_text(X.head(10).to_json(orient="records") + "\n")
    expected, small = {}, {"n_branches": 4, "n_estimators": 4, "advice": {"tenure": -1}, "nbins": 8}
    for name in ESTIMATORS:
        known = getattr(awe_automl, name)().get_params()
        model, *_ = fitted(name, X, y, **{key: small[key] for key in small.keys() & known.keys()})
        model.save(STORED / f"{name}.v{persistence.FORMAT_VERSION}.awe")
        expected[name] = outputs(model, stored_rows()).astype(float).tolist()
    (STORED / f"outputs.v{persistence.FORMAT_VERSION}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    store_models()
