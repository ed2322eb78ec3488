"""The changes to a row that would give it another prediction."""

from awe_automl.explanation.counterfactuals.proposals import Proposals, counterfactuals

__all__ = ["Proposals", "counterfactuals"]
