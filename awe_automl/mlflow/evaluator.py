"""Gives `mlflow.models.evaluate` the probabilities that it asks only its own flavors for."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Metric
from mlflow.models.evaluation import EvaluationResult
from mlflow.models.evaluation.artifacts import ImageEvaluationArtifact
from mlflow.models.evaluation.evaluators.classifier import ClassifierEvaluator
from mlflow.models.evaluation.evaluators.shap import ShapEvaluator
from sklearn import metrics

from awe_automl.data import AnyArray, Floats
from awe_automl.mlflow.flavor import FLAVOR_NAME
lazy from awe_automl.report.page import figure_bytes


def _is_ours(model: Any) -> bool:
    return FLAVOR_NAME in getattr(getattr(model, "metadata", None), "flavors", {})


def _scores(
    truth: AnyArray, probabilities: Floats, positive: int, weights: Any
) -> dict[str, float]:
    """`truth` has a 0/1 column for each class."""
    scores = {"log_loss": metrics.log_loss(truth, probabilities, sample_weight=weights)}
    mixed = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))
    if truth.shape[1] == 2 and len(mixed):
        of_positive = truth[:, positive], probabilities[:, positive]
        scores["roc_auc"] = metrics.roc_auc_score(*of_positive, sample_weight=weights)
        scores["precision_recall_auc"] = metrics.average_precision_score(
            *of_positive, sample_weight=weights
        )
    elif len(mixed):
        scores["roc_auc"] = metrics.roc_auc_score(
            truth[:, mixed], probabilities[:, mixed], average="weighted", sample_weight=weights
        )
    return {name: float(score) for name, score in scores.items()}


def _log_curves(
    run_id: str, prefix: str, truth: AnyArray, probabilities: Floats, weights: Any
) -> dict[str, Any]:
    pooled = truth.ravel(), probabilities.ravel()
    weights = None if weights is None else np.repeat(weights, truth.shape[1])
    options = {"name": "model" if truth.shape[1] == 1 else "all classes", "sample_weight": weights}
    plots = {
        "roc_curve_plot": lambda ax: metrics.RocCurveDisplay.from_predictions(
            *pooled, ax=ax, **options
        ),
        "precision_recall_curve_plot": lambda ax: metrics.PrecisionRecallDisplay.from_predictions(
            *pooled, ax=ax, **options
        ),
    }
    client, artifacts = MlflowClient(), {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, plot in plots.items():
            path = Path(scratch, f"{prefix.replace('/', '_')}{name}.png")
            path.write_bytes(figure_bytes(plot, 4.5, 4.5, "png"))
            client.log_artifact(run_id, str(path))
            artifacts[name] = ImageEvaluationArtifact(
                f"{client.get_run(run_id).info.artifact_uri}/{path.name}"
            )
    return artifacts


class ClassifierWithProbabilities(ClassifierEvaluator):
    """MLflow's classifier evaluator, with log loss, ROC AUC and curves for our models too."""

    def evaluate(self, *, model: Any = None, **options: Any) -> Any:
        result = super().evaluate(model=model, **options)
        if _is_ours(model) and hasattr(raw := model.get_raw_model(), "predict_proba"):
            self._add_probabilities(result, raw, **options)
        return result

    def _add_probabilities(
        self,
        result: EvaluationResult,
        raw: Any,
        dataset: Any,
        run_id: str,
        evaluator_config: Any,
        model_id: str | None = None,
        **_: Any,
    ) -> None:
        labels = pd.Index(raw.classes_).get_indexer(pd.Index(dataset.labels_data))
        if (labels < 0).any():
            raise ValueError(
                "The evaluation data has labels that the model does not know. Drop those rows."
            )
        truth, probabilities = (
            labels[:, None] == np.arange(len(raw.classes_)),
            raw.predict_proba(dataset.features_data),
        )
        positive = raw.model_.target.output_of(evaluator_config.get("pos_label"), 1)
        weights, prefix = (
            evaluator_config.get("sample_weights"),
            evaluator_config.get("metric_prefix", ""),
        )
        scores = {
            prefix + name: score
            for name, score in _scores(truth, probabilities, positive, weights).items()
        }
        now = int(time.time() * 1000)
        linked = {
            "model_id": model_id,
            "dataset_name": dataset.name,
            "dataset_digest": dataset.digest,
        }
        MlflowClient().log_batch(
            run_id,
            [
                Metric(name, score, now, 0, **linked, run_id=run_id)
                for name, score in scores.items()
            ],
        )
        shown = [positive] if len(raw.classes_) == 2 else slice(None)
        curves = (
            _log_curves(run_id, prefix, truth[:, shown], probabilities[:, shown], weights)
            if len(scores) > 1
            else {}
        )
        result.metrics.update(scores)
        result.artifacts.update(curves)


class ShapUnlessExact(ShapEvaluator):
    """MLflow's SHAP evaluator, which fails on text. Our models carry exact explanations instead."""

    def evaluate(self, *, model: Any = None, **options: Any) -> Any:
        return None if _is_ours(model) else super().evaluate(model=model, **options)
