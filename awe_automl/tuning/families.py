"""Fits a space's families to the user's estimator: which may run, and what stays as set."""

from dataclasses import dataclass
from typing import Any

from optuna.trial import FrozenTrial
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

import awe_automl
from awe_automl.data import show_few
from awe_automl.estimators.base import AWEEstimator
from awe_automl.parameters import changed_parameters, check_parameters
from awe_automl.tuning.choosing import PREFERRED_FAMILY
from awe_automl.tuning.folds import last_step
from awe_automl.tuning.results import record_of, storable
from awe_automl.tuning.spaces import Space, SpaceLike, load_space

_CLASSES = {
    "tables": ("AWETableClassifier", "AWETableRegressor"),
    "lattice": ("AWEClassifier", "AWERegressor"),
    "boost": ("AWEBoostClassifier", "AWEBoostRegressor"),
    "published": ("AWE_ML", None),
    "match": ("MatchClassifier", "MatchRegressor"),
}


@dataclass
class Family:
    name: str
    space: Space
    estimator: Any
    settled: dict[str, Any]  # what the user set
    prefix: str = ""  # of its parameters' names in Optuna

    @property
    def defaults(self) -> dict[str, Any]:
        """The space's defaults for what the user did not set."""
        return self.unsettled(self.space.defaults)

    def build(self, parameters: dict[str, Any]) -> Any:
        return clone(self.estimator).set_params(**clone(parameters, safe=False))

    def parameters_of(self, trial: FrozenTrial) -> dict[str, Any]:
        """A stored trial's parameters, with the objects that a study holds only as text."""
        parameters = self.unsettled(record_of(trial)["parameters"])
        for listed in (self.space.defaults, *self.space.first):
            for name in listed.keys() & parameters.keys():
                if storable(listed[name]) == record_of(trial)["parameters"][name]:
                    parameters[name] = listed[name]
        for tuned in self.space.parameters:
            if tuned.objects and self.prefix + tuned.name in trial.params:
                parameters[tuned.name] = tuned.objects[trial.params[self.prefix + tuned.name]]
        return parameters

    def unsettled(self, parameters: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in parameters.items() if name not in self.settled}


def family_of(estimator: Any) -> str | None:
    for family, names in _CLASSES.items():
        if any(name and isinstance(estimator, getattr(awe_automl, name)) for name in names):
            return family
    return None


def _member(family: str, estimator: Any, settled: dict[str, Any]) -> Any:
    """The family's estimator for the same task, with what the user set. Raises ValueError."""
    name = _CLASSES[family][not is_classifier(estimator)]
    if name is None:
        raise ValueError("AWE_ML predicts only classes")
    member = getattr(awe_automl, name)()
    known = member.get_params()
    if lacking := settled.keys() - known.keys() - {"random_state"}:
        raise ValueError(f"{name} has no {show_few(sorted(lacking))}")
    member.set_params(**{key: value for key, value in settled.items() if key in known})
    check_parameters(member)
    return member


def families_for(estimator: Any, space: SpaceLike, weighted: bool) -> list[Family]:
    """The families that a search may try, in order: tables, the estimator's own, the rest."""
    given_family, settled = family_of(estimator), changed_parameters(estimator)
    if isinstance(estimator, AWEEstimator):
        check_parameters(estimator)
    if space == "auto" and given_family in ("published", "match"):
        space = given_family
    families, refusals = [], []
    for part in sorted(
        load_space(space),
        key=lambda part: (part.family != PREFERRED_FAMILY, part.family != given_family),
    ):
        if part.family and given_family is None:
            raise ValueError(
                "The search space is for awe_automl's own estimators. For "
                f"{type(estimator).__name__}, "
                "pass space= a TOML file, or a mapping such as {'C': {'low': 0.1, 'high': 10.0}}."
            )
        try:
            member = (
                estimator
                if part.family in (None, given_family)
                else _member(str(part.family), estimator, settled)
            )
            if weighted and not has_fit_parameter(last := last_step(member)[1], "sample_weight"):
                raise ValueError(f"{type(last).__name__} takes no sample_weight")
        except ValueError as error:
            refusals.append(str(error).rstrip("."))
            continue
        named = {parameter.name for parameter in part.parameters}.union(part.defaults, *part.first)
        if unknown := named - member.get_params().keys():
            raise ValueError(
                f"The search space names {show_few(sorted(unknown))}, which "
                f"{type(member).__name__} "
                f"does not have. Its parameters are {show_few(member.get_params(), 30)}."
            )
        families.append(
            Family(part.family or given_family or type(member).__name__, part, member, settled)
        )
    if not families:
        raise ValueError(
            f"No family of the search space can honour the estimator: {'; '.join(refusals)}. "
            "Pick another space, or leave that setting out."
        )
    for family in families:
        family.prefix = f"{family.name}." if len(families) > 1 else ""
    return families
