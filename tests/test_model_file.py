import contextlib
import io
import json
import os
import weakref
import zipfile

import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl import AWEClassifier, persistence
from awe_automl.model.trees import Forest
from tests import plain_reader
from tests.planted import mixed_frame, planted, with_unseen
from tests.support import ESTIMATORS, MODELS, ROOT, TABLES, fitted, make_base, outputs, task_for

STORED = ROOT / "tests" / "stored_models"
VERSIONS = range(1, persistence.FORMAT_VERSION + 1)
TABLE_ARRAYS = ["positions", "listed", "intercept", "values", "low", "high", "counts"]


def in_version(names, version):
    """Table models came with version 2."""
    return [name for name in names if version > 1 or name not in TABLES]


def members_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def stored_rows():
    return pd.DataFrame(json.loads((STORED / "rows.json").read_text()))


@pytest.mark.parametrize(
    ("name", "version"), [(name, v) for v in VERSIONS for name in in_version(ESTIMATORS, v)]
)
def test_every_format_version_still_opens(name, version):
    model = awe_automl.load(STORED / f"{name}.v{version}.awe")
    expected = json.loads((STORED / f"outputs.v{version}.json").read_text())[name]
    np.testing.assert_allclose(outputs(model, stored_rows()).astype(float), expected, rtol=1e-12)
    if hasattr(model, "explain"):
        assert model.explain(stored_rows()).reasons(0)["reason"].size
        assert ("tenure" if name in TABLES else "Most influential") in str(model.describe())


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
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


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


@pytest.mark.parametrize("version", VERSIONS)
def test_damaged_files_fail_clearly_or_load_whole(version, tmp_path):
    random, path, rows = np.random.default_rng(0), tmp_path / "m.awe", stored_rows()
    for name in in_version(MODELS, version):
        original = STORED / f"{name}.v{version}.awe"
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
@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.filterwarnings("ignore:.*does not know")
def test_forged_files_cannot_crash_the_core(version, tmp_path):
    """The checksums are right here, so only validation stands between the file and native code."""
    random, path, rows = np.random.default_rng(0), tmp_path / "m.awe", stored_rows()
    n_loaded = n_refused = 0
    for name in in_version(MODELS, version):
        members = members_of((STORED / f"{name}.v{version}.awe").read_bytes())
        for _ in range(150):
            member = random.choice([name for name, content in members.items() if content])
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
                model.save(path)
    assert min(n_loaded, n_refused) > 100


def rewritten(tmp_path, name, change, **arrays):
    """A stored file of the newest version, with its document changed, or some arrays."""
    return altered(STORED / f"{name}.v{persistence.FORMAT_VERSION}.awe", tmp_path, change, arrays)


def altered(path, tmp_path, change, arrays):
    members = members_of(path.read_bytes())
    document = json.loads(members["model.json"])
    change(document)
    for member, alter in arrays.items():
        np.save(stream := io.BytesIO(), alter(np.load(path)[member]))
        members[f"{member}.npy"] = stream.getvalue()
    write_members(tmp_path / "m.awe", members | {"model.json": json.dumps(document)})
    return tmp_path / "m.awe"


@pytest.mark.parametrize(
    ("arrays", "fault"),
    [
        ({"parent": lambda parent: parent + 1}, "cycle"),
        ({"parent": lambda parent: parent.clip(0, 1)}, "split twice"),
        ({"feature": lambda feature: feature + 99}, "no feature"),
        ({"set_start": lambda start: start * 0 + 120}, "no set"),
        ({"n_left": lambda n_left: n_left[1:]}, "differ in length"),
        ({"values": lambda values: values[1:]}, "each node"),
        ({"values": lambda values: values * np.nan}, "finite"),
        ({"missing": lambda routes: routes * 0}, "route"),
        ({"edges": lambda edges: edges[::-1]}, "out of order"),
    ],
)
def test_unsound_trees_are_refused(arrays, fault, tmp_path):
    with pytest.raises(ValueError, match=f"damaged.*{fault}"):
        awe_automl.load(rewritten(tmp_path, "AWEClassifier", len, **arrays))


def in_predictor(change):
    return lambda document: change(document["model"]["predictor"])


@pytest.mark.parametrize(
    ("change", "arrays", "fault"),
    [
        *(
            (len, {name: lambda array: array[1:]}, f"{name} does not match")
            for name in TABLE_ARRAYS
        ),
        *((len, {name: lambda array: array * np.nan}, "finite") for name in TABLE_ARRAYS[2:]),
        (len, {"values": lambda values: np.tile(values, 2)}, "values does not match"),
        (len, {"counts": lambda counts: counts * -1.0}, "count is invalid"),
        (len, {"bin_counts": lambda counts: counts * np.nan}, "count is invalid"),
        (len, {"bin_counts": np.zeros_like}, "no training rows"),
        (len, {"positions": lambda positions: positions * 2}, "does not match the bins"),
        (len, {"positions": lambda positions: positions - 1.0}, "does not match the bins"),
        (len, {"positions": lambda positions: positions[::-1]}, "does not match the bins"),
        (len, {"listed": lambda listed: listed[::-1]}, "out of order"),
        (len, {"listed": lambda listed: listed + 99}, "off their grid"),
        (lambda tables: tables["axes"].append(-1), {}, "no feature"),
        (lambda tables: tables["terms"].append({"axes": [99]}), {}, "no such axis"),
        (lambda tables: tables["terms"].append({"axes": []}), {}, "axes are invalid"),
        (lambda tables: tables["terms"].append({"axes": [0, 0]}), {}, "axes are invalid"),
        (lambda tables: tables["terms"].append({"axes": [0], "n_listed": 0}), {}, "only a pair"),
        (lambda tables: tables["terms"].append(tables["terms"][0]), {}, "same features"),
        (lambda tables: tables.update(directions=[1]), {}, "rules do not match"),
        (lambda tables: tables.update(directions=[2, 0, 0, 0]), {}, "rules do not match"),
        (lambda tables: tables["edits"][0].pop("change"), {}, "change"),
    ],
)
def test_unsound_tables_are_refused(change, arrays, fault, tmp_path):
    with pytest.raises(ValueError, match=f"damaged.*{fault}"):
        awe_automl.load(rewritten(tmp_path, "AWETableClassifier", in_predictor(change), **arrays))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", TABLES)
def test_forged_tables_that_load_can_be_used(name, tmp_path):
    random, rows, n_loaded = np.random.default_rng(0), stored_rows(), 0

    def nudged(array):
        array = array.astype(np.float64)
        array.flat[random.integers(array.size)] += random.choice([-1, 1, 2, 1000])
        return array

    for member in TABLE_ARRAYS * 5:
        try:
            model = awe_automl.load(rewritten(tmp_path, name, len, **{member: nudged}))
        except ValueError:
            continue
        n_loaded += 1
        assert np.isfinite(model.explain(rows).contributions).all(axis=None)
        assert all(len(model.table(term)) for term in model.terms_)
        assert np.isfinite(outputs(model.with_monotonic("charge", 1), rows)).all()
    assert 20 < n_loaded < 35


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("has_terms", [True, False])
def test_tables_are_stored_whole_and_a_plain_reader_scores_them(n_classes, has_terms, tmp_path):
    X, y = mixed_frame(n_classes)
    terms = [
        ("amount",),
        ("shop",),
        ("kind", "shop"),
        ("amount", "level"),
        ("age", "kind", "level"),
    ]
    parameters = {"class_weight": "balanced"} if n_classes else {}
    model = planted(X, y, terms * has_terms, listed=[("kind", "shop")], **parameters)
    model.save(tmp_path / "m.awe")
    again, new = awe_automl.load(tmp_path / "m.awe"), with_unseen(X[:60])
    rows = new.astype(object).where(new.notna(), None).to_numpy().tolist()
    np.testing.assert_allclose(
        plain_reader.predict(tmp_path / "m.awe", rows), outputs(model, new), 1e-12, 1e-14
    )
    np.testing.assert_array_equal(outputs(again, new), outputs(model, new))
    assert again.terms_ == model.terms_
    for term in model.terms_:
        pd.testing.assert_frame_equal(again.table(term), model.table(term), check_exact=True)
    again.save(tmp_path / "twice.awe")
    assert (tmp_path / "m.awe").read_bytes() == (tmp_path / "twice.awe").read_bytes()


def test_stored_tables_keep_their_edits_and_rules():
    model = awe_automl.load(STORED / "AWETableClassifier.v2.awe")
    assert [(edit.kind, edit.features, edit.note) for edit in model.edits_] == [
        ("monotonic", ("tenure",), "policy")
    ]
    with pytest.raises(ValueError, match="monotonic rule"):
        model.with_effect("tenure", (None, 10), -99)


@pytest.fixture(scope="module", params=[16, 19])
def many_classes(request, tmp_path_factory):
    """A model whose classes fill their bytes of flags, or do not; its file; and some rows."""
    X = np.random.default_rng(0).uniform(size=(600, 2))
    model = AWEClassifier(n_branches=4).fit(X, (X[:, 0] * request.param).astype(int))
    model.save(path := tmp_path_factory.mktemp("many_classes") / "m.awe")
    return model, path, X[:50]


def test_values_that_repeat_their_parents_are_stored_once(many_classes):
    model, path, X = many_classes
    values, file = model.model_.predictor.nodes().values, np.load(path)
    assert json.loads(file["model.json"])["requires"] == ["inherited_values"]
    assert file["value_changes"].size <= values.size / 2
    assert awe_automl.load(path).model_.predictor.nodes().values.tobytes() == values.tobytes()
    assert plain_reader.node_values(file).tobytes() == values.tobytes()
    np.testing.assert_allclose(plain_reader.predict(path, X.tolist()), model.predict_proba(X))


def test_values_that_seldom_repeat_stay_plain(tmp_path):
    X = np.random.default_rng(0).uniform(size=(300, 2))
    model = awe_automl.AWEBoostClassifier(n_estimators=4).fit(X, (X[:, 0] * 9).astype(int))
    model.save(tmp_path / "m.awe")
    assert "requires" not in json.loads(np.load(tmp_path / "m.awe")["model.json"])


@pytest.mark.parametrize(
    ("arrays", "fault"),
    [
        ({"parent": lambda parent: parent + 1}, "cycle"),
        ({"value_flags": lambda flags: flags[1:]}, "each node"),
        ({"value_flags": lambda flags: flags[:, 1:]}, "needs a flag"),
        ({"value_flags": lambda flags: flags | 255}, "their flags"),
        ({"value_flags": lambda flags: flags[::-1].copy()}, "their flags"),
        ({"value_changes": lambda changes: changes[1:]}, "their flags"),
        ({"value_changes": lambda changes: changes.repeat(2)}, "their flags"),
        ({"value_changes": lambda changes: changes * np.nan}, "finite"),
    ],
)
def test_unsound_inherited_values_are_refused(arrays, fault, many_classes, tmp_path):
    with pytest.raises(ValueError, match=f"damaged.*{fault}"):
        awe_automl.load(altered(many_classes[1], tmp_path, len, arrays))


@pytest.mark.parametrize("writable", [False, True])
def test_a_forest_shares_only_values_that_cannot_change(writable):
    model = awe_automl.load(STORED / "AWERegressor.v2.awe").model_
    nodes = model.predictor.nodes()
    values = nodes.values.copy()
    values.setflags(write=writable)
    forest = Forest.from_nodes(nodes._replace(values=values), model.binning, model.target)
    assert np.shares_memory(forest.nodes().values, values) != writable
    held = weakref.ref(values)
    del values
    assert (held() is None) == writable
    np.testing.assert_array_equal(forest.nodes().values, nodes.values)
    del forest
    assert held() is None


def stored_outputs(name):
    return json.loads((STORED / f"outputs.v{persistence.FORMAT_VERSION}.json").read_text())[name]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_later_releases_parameters_and_fields_change_no_prediction(name, tmp_path):
    def change(document):
        document["parameters"] |= {"novelty": 3, "n_jobs": {"$": "a later kind of value"}}
        document["parameters"].pop("random_state", None)
        for part in (document, document["model"], document["model"]["columns"][0]):
            part["remark"] = {"by": "a later release"}

    with pytest.warns(UserWarning, match="'novelty'"):
        model = awe_automl.load(rewritten(tmp_path, name, change))
    np.testing.assert_allclose(
        outputs(model, stored_rows()).astype(float), stored_outputs(name), rtol=1e-12
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document.update(requires=["novelty"]),
        lambda document: document.update(estimator="novelty"),
        lambda document: document["model"].update(kind="novelty"),
        lambda document: document["model"].update(link="novelty"),
        *(
            lambda document, part=part: document["model"][part].update(kind="novelty")
            for part in ("predictor", "calibration", "target")
        ),
    ],
)
def test_what_a_release_cannot_score_is_not_called_damaged(change, tmp_path):
    with pytest.raises(ValueError, match=r"has [\w ]+ 'novelty'.*Upgrade"):
        awe_automl.load(rewritten(tmp_path, "AWEClassifier", change))


def test_a_later_score_and_the_targets_threshold_are_honoured(tmp_path):
    def change(document):
        document["model"]["target"]["threshold"] = 0.0
        for side in ("scores", "baseline"):
            document["model"]["validation"][side]["brier"] = 0.125

    model = awe_automl.load(rewritten(tmp_path, "AWEClassifier", change))
    assert "brier 0.125" in " ".join(str(model.describe()).split())
    assert (model.decision_threshold, set(model.predict(stored_rows()))) == (0.0, {"stay"})


def test_stored_values_are_used_as_they_are(tmp_path):
    model = awe_automl.load(rewritten(tmp_path, "AWERegressor", len, values=np.zeros_like))
    assert np.ptp(model.predict(stored_rows())) == 0


@pytest.mark.parametrize("name", in_version(ESTIMATORS, 1))
def test_an_old_file_survives_being_saved_again(name, tmp_path):
    old = awe_automl.load(STORED / f"{name}.v1.awe")
    old.save(tmp_path / "once.awe")
    new = awe_automl.load(tmp_path / "once.awe")
    new.save(tmp_path / "twice.awe")
    np.testing.assert_array_equal(
        outputs(new, stored_rows()).astype(float), outputs(old, stored_rows()).astype(float)
    )
    assert (tmp_path / "once.awe").read_bytes() == (tmp_path / "twice.awe").read_bytes()
    if hasattr(old, "explain"):
        assert new.report(explain=stored_rows()[:1]) == old.report(explain=stored_rows()[:1])


@pytest.mark.parametrize(
    "labels", [[False, True], [1.0, 2.0], ["a", "b"], pd.to_datetime(["2020", "2021"])]
)
def test_labels_keep_their_type(labels, base, tmp_path):
    X, y = base
    model = AWEClassifier().fit(X, np.asarray(labels)[(y == "stay").to_numpy(int)])
    model.save(tmp_path / "m.awe")
    np.testing.assert_array_equal(
        awe_automl.load(tmp_path / "m.awe").predict(X), model.predict(X), strict=True
    )


def model_to_store(name, X, y):
    if name in TABLES:  # with a table of every kind, which so few rows would not earn
        listed = ("plan", "paperless")
        terms = [("tenure",), ("plan",), ("tenure", "charge"), ("tenure", "charge", "plan"), listed]
        model = planted(*task_for(name, X, y), terms, [listed], nbins=8)
        return model.with_monotonic("tenure", -1, "policy")
    known = getattr(awe_automl, name)().get_params()
    small = {"n_branches": 4, "n_estimators": 4, "advice": {"tenure": -1}, "nbins": 8}
    return fitted(name, X, y, **{key: small[key] for key in small.keys() & known.keys()})[0]


def store_models():
    """Adds the files that a new version or estimator lacks: python -m tests.test_model_file"""
    X, y = make_base(120)
    X.loc[::9, ["charge", "plan"]] = None
    if not (STORED / "rows.json").exists():
        (STORED / "rows.json").write_text(X.head(10).to_json(orient="records") + "\n")
    path = STORED / f"outputs.v{persistence.FORMAT_VERSION}.json"
    expected = json.loads(path.read_text()) if path.exists() else {}
    for name in ESTIMATORS:
        if name not in expected:
            model = model_to_store(name, X, y)
            model.save(STORED / f"{name}.v{persistence.FORMAT_VERSION}.awe")
            expected[name] = outputs(model, stored_rows()).astype(float).tolist()
    path.write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    store_models()
