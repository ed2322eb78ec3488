import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest

import awe_automl
from awe_automl.data import files
from awe_automl.data.files import streams
from awe_automl.data.writing import csv_bytes
from tests.support import make_base, run_python, shared

QUICK = ("--trials", 0, "--no-track")


@pytest.fixture
def frame(tmp_path):
    X, y = make_base(300)
    X["zip"] = np.where(X["tenure"] % 2, "01234", "1234")
    X["day"] = pd.date_range("2020-01-01", periods=300)
    X.loc[::11, ["charge", "plan"]] = None
    frame = X.assign(status=np.where(y == "churn", "yes", "no"))
    frame.to_csv(tmp_path / "clean.csv", index=False)
    return frame


def trained_and_predicted(awe, path, *options):
    awe("train", path, "--target", "status", "--out", "m.awe", *QUICK, *options)
    return awe("predict", "m.awe", path, *options)


def test_the_command_line_agrees_with_python(awe, frame):
    printed = pd.read_csv(io.StringIO(trained_and_predicted(awe, "clean.csv")))
    model = awe_automl.AWEClassifier().fit(frame.iloc[:, :-1], frame["status"])
    assert printed["prediction"].tolist() == model.predict(frame).tolist()
    assert np.array_equal(
        printed[["probability_no", "probability_yes"]], model.predict_proba(frame)
    )


SAVED_AS = {
    "semicolons.csv": lambda f: f.to_csv(index=False, sep=";", decimal=",").encode(),
    "windows.csv": lambda f: f.to_csv(index=False, lineterminator="\r\n", quoting=1).encode(
        "utf-8-sig"
    ),
    "title.csv": lambda f: b"Customers, by plan\n\n" + f.to_csv(index=False).encode(),
    "gaps.csv": lambda f: f.to_csv(index=False, na_rep="N/A").replace("\n", "\n  \n\n", 3).encode(),
    "dates[1].csv": lambda f: f.to_csv(index=False, date_format="%d/%m/%Y").encode(),
    "packed.tsv.gz": lambda f: gzip.compress(f.to_csv(index=False, sep="\t").encode()),
    "trailing.csv": lambda f: f.to_csv(index=False).replace("\n", ",\n").encode(),
    "retyped.csv": lambda f: f.to_csv(index=False).replace("monthly", "Monthly.", 1).encode(),
    "typed.parquet": lambda f: f.to_parquet(),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it(name, awe, frame, tmp_path):
    (tmp_path / name).write_bytes(SAVED_AS[name](frame))
    assert trained_and_predicted(awe, name) == trained_and_predicted(awe, "clean.csv")


def test_predict_types_columns_as_the_model_does(awe, frame, monkeypatch):
    header, *lines = trained_and_predicted(awe, "clean.csv").splitlines()
    frame.iloc[:, :-1].to_csv("bare.csv", index=False, header=False)
    assert awe("predict", "m.awe", "bare.csv").splitlines() == [header, *lines]
    row = int(np.argmax(frame["zip"] == "1234"))
    frame.iloc[[row], ::-1].to_csv("one.csv", index=False)
    assert awe("predict", "m.awe", "one.csv").splitlines() == [header, lines[row]]
    monkeypatch.setattr(streams, "BLOCK_BYTES", 100)
    assert awe("predict", "m.awe", "clean.csv").splitlines() == [header, *lines]


def test_accents_and_spaces_have_one_form(tmp_path):
    (tmp_path / "f.csv").write_text("city,n\nSa\u0303o\u00a0Paulo,1\n,2\n", encoding="utf-8")
    assert files.TableFile(tmp_path / "f.csv").read()["city"][2] == "S\u00e3o Paulo"


def test_a_known_category_is_not_taken_for_missing(awe):
    X = pd.DataFrame({"region": ["NA", "EU", None] * 30, "n": 1})
    awe_automl.AWEClassifier().fit(X, ["a", "b", "c"] * 30).save("m.awe")
    X[:3].to_csv("new.csv", index=False)
    assert [line[0] for line in awe("predict", "m.awe", "new.csv").splitlines()[1:]] == [
        "a",
        "b",
        "c",
    ]


def test_tasks_unlabelled_rows_and_guarantees(awe, frame):
    assert "--task" in awe("train", "clean.csv", "--target", "tenure", *QUICK, fails=True)
    assert "RMSE" in awe("train", "clean.csv", "--target", "tenure", "--task", "regression", *QUICK)
    printed = awe(
        "train",
        "clean.csv",
        "--target",
        "charge",
        "--decreasing",
        "tenure",
        "--out",
        "m.awe",
        *QUICK,
    )
    assert "Left out 28 rows" in printed
    assert awe_automl.load("m.awe").monotonic_cst == {"tenure": -1}


@pytest.mark.parametrize("trials", [0, 2])
@pytest.mark.parametrize("space", ["tables", "scorecard"])
def test_a_space_of_tables_trains_a_table_model(space, trials, awe, frame):
    options = ("--space", space, "--trials", trials, "--decreasing", "tenure", "--no-track")
    awe("train", "clean.csv", "--target", "status", "--out", "m.awe", *options)
    model = awe_automl.load("m.awe")
    assert isinstance(model, awe_automl.AWETableClassifier)
    assert (model.monotonic_cst, model.validation_.n_rows) == ({"tenure": -1}, 60)
    printed = pd.read_csv(io.StringIO(awe("predict", "m.awe", "clean.csv")))
    assert printed["prediction"].tolist() == model.predict(frame).tolist()
    if space == "scorecard":
        assert 3 < len(model.scorecard()) <= 1 + model.max_lines


def test_a_search_prints_each_familys_score_beside_its_size(awe, frame):
    printed = awe("train", "clean.csv", "--target", "status", "--trials", 3, "--no-track")
    assert re.search(r"model +score +spread +lines\n", printed)
    assert printed.count("(chosen)") == 1
    for family in ("tables", "lattice", "boost"):
        assert re.search(rf"{family}, defaults.* -0\.\d+ +0\.\d+ +[\d,]+\n", printed)


def test_mistakes_get_one_line(awe, frame):
    train = ("train", "clean.csv", "--target", "status", *QUICK)
    frame.assign(charge="1,234").to_csv("vague.csv", index=False)
    frame.assign(status=frame["status"].mask(frame.index == 3, "Yes.")).to_csv(
        "typo.csv", index=False
    )
    frame[:2].assign(charge=["2,5", "1.234"]).to_csv("points.csv", index=False)
    awe(*train, "--out", "m.awe")
    frame.drop(columns="plan").to_csv("short.csv", index=False)
    for arguments, cause in [
        (("train", "none.csv", "--target", "x"), "no file 'none.csv'"),
        (("train", "clean.csv", "--target", "state"), "no column 'state'"),
        (("train", "clean.csv"), "--target"),
        (("train", "typo.csv", "--target", "status"), "'yes' and, rarely, 'Yes.'"),
        (("train", "vague.csv", "--target", "status"), "--decimal"),
        ((*train, "--increasing", "plan"), "unordered"),
        ((*train, "--alias", "a"), "--register"),
        ((*train, "--out", "clean.csv"), "training file"),
        ((*train, "--space", "what"), "search space"),
        (("predict", "clean.csv", "clean.csv"), "not an awe_automl model"),
        (("predict", "m.awe", "points.csv"), "'1.234'"),
        (("predict", "m.awe", "short.csv"), "'plan'"),
        (("explain", "m.awe", "clean.csv", "--row", 300), "0 to 299"),
    ]:
        assert cause in awe(*arguments, fails=True)


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(awe, tmp_path):
    with gzip.open(tmp_path / "bomb.csv.gz", "wb", compresslevel=9) as stream:
        stream.write(b"a,y\n")
        for _ in range(300):
            stream.write((b"x" * 997 + b",1\n") * 1000)
    assert "unpacks to more than" in awe("train", "bomb.csv.gz", "--target", "y", fails=True)


def test_predict_adds_reason_codes(awe, frame):
    frame.assign(status=(frame["status"] == "yes").astype(int)).to_csv("clean.csv", index=False)
    plain = pd.read_csv(io.StringIO(trained_and_predicted(awe, "clean.csv")))
    explanation = awe_automl.load("m.awe").explain(frame)
    for options, label in (((), None), (("--label", 1), 1)):
        printed = awe("predict", "m.awe", "clean.csv", "--reasons", 2, *options)
        expected = plain.join(explanation.reason_codes(2, label))
        pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed)), expected)
    assert "Add --reasons" in awe("predict", "m.awe", "clean.csv", "--label", 1, fails=True)
    assert "'7'" in awe("predict", "m.awe", "clean.csv", "--reasons", 2, "--label", 7, fails=True)


def test_explain_proposes_changes(awe, frame):
    trained_and_predicted(awe, "clean.csv")
    model = awe_automl.load("m.awe")
    row = int(np.argmax(model.predict(frame) == "yes"))
    explain = ("explain", "m.awe", "clean.csv", "--row", row)
    printed = awe(*explain, "--to", "no", "--change", "tenure:up", "--change", "plan")
    proposals = model.counterfactuals(frame.iloc[[row]], change={"tenure": "up", "plan": "any"})
    assert len(proposals)
    assert printed.endswith(str(proposals).removeprefix("Row 0: ") + "\n")
    for options, cause in [
        (("--change", "plan"), "Add --to"),
        (("--to", "no", "--change", "tenure:more"), "COL:up or COL:down"),
        (("--to", "no", "--change", "height"), "--change"),
        (("--to", "maybe"), "'maybe'"),
    ]:
        assert cause in awe(*explain, *options, fails=True)
    awe("train", "clean.csv", "--target", "charge", "--out", "m.awe", *QUICK)
    assert "charge of at least 119" in awe(*explain, "--to", 119)
    assert "--to must be one" in awe(*explain, "--to", "no", fails=True)


def test_explain_profile_and_drift(awe, frame, tmp_path):
    trained_and_predicted(awe, "clean.csv")
    assert awe("explain", "m.awe", "clean.csv", "--row", 7, "--report", "r.html").startswith(
        "Row 7: status = "
    )
    assert "Row 7" in (tmp_path / "r.html").read_text()
    frame.assign(tenure=90).to_csv("moved.csv", index=False)
    assert "major" in awe("drift", "m.awe", "moved.csv", "--plot", "d.png").splitlines()[4]
    assert (tmp_path / "d.png").read_bytes().startswith(b"\x89PNG")
    frame.assign(leak=frame["status"] + "!", key=[f"k{i}" for i in range(300)]).to_csv(
        "odd.csv", index=False
    )
    printed = awe("profile", "odd.csv", "--target", "status")
    for text in (
        "leak: scores 1.000 alone",
        "key: looks like an identifier",
        "shuffled",
        "10 bins",
    ):
        assert text in printed


def test_an_alias_moves_only_when_earned(awe, frame, store):
    frame[:40].to_csv("few.csv", index=False)

    def train(path, *options):
        return awe(
            "train",
            path,
            "--target",
            "status",
            "--trials",
            0,
            "--register",
            "m",
            "--alias",
            "best",
            *options,
        )

    assert "now points to version 1" in train("few.csv")
    assert "stays on version 1" in train("clean.csv")
    assert "now points to version 3" in train("clean.csv", "--test", "clean.csv")
    assert "stays on version 3" in train("few.csv", "--test", "clean.csv")
    assert "now points to version 5" in train("few.csv", "--force")
    assert int(store.get_model_version_by_alias("m", "best").version) == 5
    assert len(awe("predict", "models:/m@best", "clean.csv").splitlines()) == 301


def test_predict_on_a_file_loads_neither_mlflow_nor_optuna(awe, frame):
    trained_and_predicted(awe, "clean.csv")
    code = "import sys, awe_automl.cli as c; c.main()\n"
    code += "print({'mlflow', 'optuna', 'matplotlib'} & set(sys.modules))"
    assert run_python(code, "predict", "m.awe", "clean.csv").endswith("set()\n")


def test_text_cannot_run_as_a_formula():
    frame = pd.DataFrame({"=h": ["=1+1", "@x", " -a", "-1", 'a,"b"', "x;=1"], "n": -1.5})
    assert csv_bytes(frame).decode().splitlines() == [
        "'=h,n", "'=1+1,-1.5", "'@x,-1.5", "' -a,-1.5", "-1,-1.5", '"a,""b""",-1.5', '"x;=1",-1.5',
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("AirQualityUCI", "T"),
        ("Telco-Customer-Churn", "Churn"),
        ("adult_noheader", "column14"),
        ("meteo_orleans", "OPINION"),
        ("penguins_raw", "Species"),
    ],
)
def test_raw_public_files(name, target, awe):
    path = shared(f"raw/{name}.csv")
    awe("train", path, "--target", target, "--out", "m.awe", *QUICK)
    validation = awe_automl.load("m.awe").validation_
    loss = "rmse" if name == "AirQualityUCI" else "log_loss"
    assert validation.scores[loss] < 0.85 * validation.baseline[loss]
    assert awe("predict", "m.awe", path).startswith("prediction")


def test_a_repeated_identifier_is_held_out_whole_and_not_needed_to_predict(awe, rng):
    who = np.repeat(np.arange(100), 8)
    rows = pd.DataFrame({"member_id": who, "height": rng.normal(size=100)[who]})
    rows.assign(ill=rng.integers(0, 2, 100)[who]).to_csv("visits.csv", index=False)
    printed = awe("train", "visits.csv", "--target", "ill", "--out", "m.awe", *QUICK)
    assert "On 160 rows held out of training in whole groups of member_id" in printed
    assert "not clearly better than a constant" in printed
    rows[["height"]].to_csv("new.csv", index=False)
    assert awe("predict", "m.awe", "new.csv") == awe("predict", "m.awe", "visits.csv")


def test_a_fault_of_ours_is_not_called_the_users_mistake(awe, frame, monkeypatch):
    awe_automl.Binner().fit(frame).save("bins.awe")
    assert "cannot predict" in awe("predict", "bins.awe", "clean.csv", fails=True)
    assert "cannot measure drift" in awe("drift", "bins.awe", "clean.csv", fails=True)
    monkeypatch.setattr(awe_automl.AWEClassifier, "_fit_rows", None)
    with pytest.raises(TypeError, match="not callable"):
        awe("train", "clean.csv", "--target", "status", *QUICK)
