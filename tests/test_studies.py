"""Stored and shared studies: what resumes, what is refused, and what is never skipped."""

import os
import shutil
import subprocess
import sys

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.metrics import fbeta_score, make_scorer

from awe_automl import AWEBoostClassifier, AWEClassifier, AWESearchCV
from awe_automl.tuning import suggest
from tests.support import ROOT, make_numbers


@pytest.mark.parametrize("change", ["values", "scorer", "estimator"])
def test_a_study_is_not_resumed_on_other_work(change, rng, tmp_path):
    X, y = make_numbers(rng, 300)

    def search(beta=0.1, **settings):
        scoring = make_scorer(fbeta_score, beta=beta)
        return AWESearchCV(
            AWEClassifier(**settings), n_trials=2, scoring=scoring, storage=str(tmp_path / "j")
        )

    search().fit(X, y)
    changed = {
        "values": lambda: search().fit(X.assign(a=rng.permutation(X.a)), y),
        "scorer": lambda: search(beta=10).fit(X, y),
        "estimator": lambda: search(class_weight={0: 1, 1: 9}).fit(X, y),
    }
    with pytest.raises(ValueError, match="cannot be compared"):
        changed[change]()


def test_a_journal_with_a_torn_last_line_resumes(rng, tmp_path):
    X, y = make_numbers(rng, 300)
    journal = tmp_path / "j"
    AWESearchCV(n_trials=3, storage=str(journal)).fit(X, y)
    journal.write_bytes(journal.read_bytes()[:-20])
    assert len(AWESearchCV(n_trials=1, storage=str(journal)).fit(X, y).study_.trials) >= 3


def test_a_refusal_names_what_differs_and_other_changes_resume(base, tmp_path):
    X, y = base

    def search(estimator=None, power=1):
        def scoring(model, X, y):
            return model.score(X, y) ** power

        return AWESearchCV(estimator, n_trials=1, scoring=scoring, storage=tmp_path / "j")

    search().fit(X, y)
    same = X.iloc[:, ::-1].astype({"plan": "category"})
    assert len(search(AWEClassifier(n_jobs=1)).fit(same, y).study_.trials) == 2
    with pytest.raises(ValueError, match="differs in its scoring"):
        search(power=2).fit(X, y)
    with pytest.raises(ValueError, match="differs in its weights"):
        search().fit(X, y, X["tenure"] + 1)


@pytest.mark.parametrize(("name", "cv"), [("default", None), ("three folds", 3)])
def test_a_study_of_the_first_release_resumes_on_its_own_folds(name, cv, base, tmp_path):
    X, y = base
    storage = shutil.copy(ROOT / "tests" / "stored_models" / "studies.v1.log", tmp_path)
    search = AWESearchCV(n_trials=1, cv=cv, storage=storage, study_name=name)
    with pytest.raises(ValueError, match="other data, folds or scoring"):
        search.fit(X, y[::-1])
    for n_trials in (4, 5):
        results = search.fit(X, y).cv_results_
        assert (
            len(set(map(str, zip(results["family"], results["params"], strict=True)))) == n_trials
        )
    constants = search.leaderboard_.set_index("model")["score"]
    assert constants["constant"] == pytest.approx(search.study_.user_attrs["constant"], abs=1e-12)
    with pytest.raises(ValueError, match="differs in its data"):
        search.fit(X.assign(charge=1.0), y)


def test_a_study_that_minimizes_or_is_someone_elses_is_refused(base):
    storage = optuna.storages.InMemoryStorage()
    optuna.create_study(storage=storage, study_name="down")
    other = optuna.create_study(storage=storage, study_name="up", direction="maximize")
    other.optimize(lambda trial: 1.0, n_trials=1)
    for name, cause in [("down", "direction minimize"), ("up", "not those of an AWESearchCV")]:
        with pytest.raises(ValueError, match=cause):
            AWESearchCV(storage=storage, study_name=name).fit(*base)


def test_a_file_that_is_no_journal_is_left_alone(base, tmp_path):
    (tmp_path / "notes").write_text("keep me")
    with pytest.raises(ValueError, match="not a journal"):
        AWESearchCV(storage=tmp_path / "notes").fit(*base)
    assert (tmp_path / "notes").read_text() == "keep me"


GRID = """
import os, sys, awe_automl
from tests.support import make_base
calls = []
def scoring(model, X, y):
    calls.append(1)
    if len(calls) == int(os.environ["DIE_AT"]):
        os._exit(9)
    return model.score(X, y)
space = {"max_depth": [1, 2, 3, 4], "n_branches": [4, 8, 16]}
options = {"scoring": scoring, "cv": 2, "n_trials": 99, "random_state": int(sys.argv[2])}
awe_automl.AWESearchCV(None, space, storage=sys.argv[1], **options).fit(*make_base())
"""


def start_grid(path, seed, die_at=0):
    environment = os.environ | {"DIE_AT": str(die_at)}
    return subprocess.Popen(
        [sys.executable, "-c", GRID, path, str(seed)], cwd=ROOT, env=environment
    )


def finished_points(path):
    storage = JournalStorage(JournalFileBackend(str(path)))
    trials = optuna.load_study(study_name="awe_automl", storage=storage).trials
    return [str(trial.params) for trial in trials if trial.params and trial.state.is_finished()]


def test_a_grid_skips_no_point_after_a_kill(tmp_path):
    assert start_grid(tmp_path / "j", 0, die_at=14).wait() == 9
    assert start_grid(tmp_path / "j", 1).wait() == 0
    points = finished_points(tmp_path / "j")
    assert len(points) == len(set(points)) == 12


def test_a_grid_returns_to_a_point_that_was_interrupted(base, tmp_path):
    interruptions = [KeyboardInterrupt]

    def scoring(model, X, y):
        if getattr(model, "max_depth", None) == 2 and interruptions:
            raise interruptions.pop()
        return model.score(X, y)

    search = AWESearchCV(
        space={"max_depth": [1, 2, 3]}, scoring=scoring, cv=2, storage=tmp_path / "j"
    )
    assert search.fit(*base).cv_results_["note"][-1] == "interrupted"
    trials = search.fit(*base).study_.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    assert sorted(trial.params["max_depth"] for trial in trials if trial.params) == [1, 2, 3]


def test_two_workers_cover_a_grid(tmp_path):
    workers = [start_grid(tmp_path / "j", seed) for seed in (0, 1)]
    assert [worker.wait() for worker in workers] == [0, 0]
    points = finished_points(tmp_path / "j")
    assert len(set(points)) == 12
    assert len(points) <= 14


@pytest.mark.parametrize("stored", [False, True])
def test_an_object_among_a_spaces_defaults_is_refitted_as_itself(stored, base, tmp_path):
    space = {"space": {"defaults": {"class_weight": {"churn": 2.0}}}, "max_depth": [2, 3]}
    for _ in range(1 + stored):
        search = AWESearchCV(space=space, cv=2, storage=tmp_path / "j" if stored else None).fit(
            *base
        )
    assert (
        search.best_estimator_.class_weight == search.best_params_["class_weight"] == {"churn": 2.0}
    )
    assert search.cv_results_["param_class_weight"] == [{"churn": 2.0}] * 3


class Closeness:
    def __call__(self, truth, scores):
        return ((scores > 0) == (truth == "stay")).mean()


def test_a_stored_study_takes_a_nameless_metric_of_decision_scores(base, tmp_path):
    scoring = make_scorer(Closeness(), response_method="decision_function")
    search = AWESearchCV(
        AWEBoostClassifier(), "boost", n_trials=1, scoring=scoring, storage=str(tmp_path / "s.log")
    )
    assert search.fit(*base).best_score_ > 0.7
    assert len(search.fit(*base).study_.trials) == 2


def test_a_study_of_the_first_release_goes_on_to_try_tables(base, tmp_path):
    storage = shutil.copy(ROOT / "tests" / "stored_models" / "studies.v1.log", tmp_path)
    search = AWESearchCV(n_trials=14, storage=storage, study_name="default").fit(*base)
    assert search.cv_results_["family"][:4] == ["lattice", "boost", "lattice", "tables"]
    assert "FAIL" not in search.cv_results_["state"]
    sizes = search.leaderboard_.set_index("model")["lines"]
    assert sizes.isna()[["lattice, defaults", "tables, defaults"]].tolist() == [True, False]
    assert not any("family" in name for name in search.parameter_importances())
    assert "tables, defaults" in search.report()


def test_a_study_of_your_own_goes_on_when_a_space_gains_a_family():
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    suggest(study.ask(), {"space": {"choose": ["lattice", "boost"]}})
    families = {suggest(study.ask(), "auto")["family"] for _ in range(30)}
    assert families == {"tables", "lattice", "boost"}
