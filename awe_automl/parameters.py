"""What each parameter may be. A name means the same in every estimator."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from math import inf
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count
from sklearn.utils import check_random_state

# Leaves most of a 16-bit code for the words among a column's numbers.
MAX_NUMBER_BINS = 4096
# More threads than this only wait for each other.
_MOST_THREADS = 256
_n_cores = cache(cpu_count)


class Rule(NamedTuple):
    holds: Callable[[Any], bool]
    text: str

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            lambda value: self.holds(value) or other.holds(value), f"{self.text} or {other.text}"
        )

    def check(self, name: str, value: Any) -> None:
        if not self.holds(value):
            raise ValueError(f"{name} must be {self.text}; got {value!r}.")


def whole(least: int, most: int = 2**31 - 1) -> Rule:
    return Rule(
        lambda value: isinstance(value, Integral) and least <= int(value) <= most,
        f"a whole number from {least:,}" + f" to {most:,}" * (most < 2**31 - 1),
    )


def number(text: str, holds: Callable[[float], bool]) -> Rule:
    return Rule(lambda value: isinstance(value, Real) and holds(float(value)), f"a number {text}")


def one_of(*choices: Any) -> Rule:
    return Rule(
        lambda value: any(
            isinstance(value, type(choice)) and value == choice for choice in choices
        ),
        " or ".join(map(repr, choices)),
    )


NONE, AUTO = one_of(None), one_of("auto")
POSITIVE = number("above 0", lambda x: 0 < x < inf)
NOT_NEGATIVE = number("from 0", lambda x: 0 <= x < inf)
SHARE = number("above 0, up to 1", lambda x: 0 < x <= 1)
FLAG = Rule(lambda value: isinstance(value, (bool, np.bool_)), "True or False")
MAPPING = Rule(lambda value: isinstance(value, Mapping), "a mapping")

RULES = {
    "random_state": NONE
    | whole(0, 2**32 - 1)
    | Rule(lambda v: isinstance(v, np.random.RandomState), "a RandomState"),
    "n_jobs": NONE
    | Rule(lambda v: isinstance(v, Integral) and v != 0, "a whole number other than 0"),
    "nbins": whole(2, MAX_NUMBER_BINS),
    "max_depth": whole(1, 1000),
    "n_min_to_add_leaf": AUTO | whole(1),
    "node_split_fraction": AUTO | SHARE,
    "n_max_classify": AUTO | POSITIVE,
    "noise_exponent": AUTO | NOT_NEGATIVE,
    "max_nodes": AUTO | whole(3),
    "cuts": one_of("auto", "best", "random"),
    "bin_edges": NONE | MAPPING,
    "calibrate": FLAG,
    "class_weight": NONE | one_of("balanced") | MAPPING,
    "decision_threshold": NONE | number("from 0 to 1", lambda x: 0 <= x <= 1),
}


def store_arguments(scope: Mapping[str, Any]) -> None:
    """Store a constructor's arguments, from its `locals()`, untouched as scikit-learn demands."""
    for name, value in scope.items():
        if name != "self":
            setattr(scope["self"], name, value)


def changed_parameters(estimator: Any) -> dict[str, Any]:
    """The parameters that differ from their defaults, by the names that `set_params` takes."""
    changed = {}
    everything = estimator.get_params()
    for path, value in everything.items():
        owner, _, name = path.rpartition("__")
        declared = inspect.signature(
            type(everything[owner] if owner else estimator)
        ).parameters.get(name)
        if (
            declared
            and declared.default is not declared.empty
            and repr(value) != repr(declared.default)
        ):
            changed[path] = value
    return changed


def rule_for(kind: type, name: str) -> Rule | None:
    """What a parameter of an estimator class may be. Its `parameter_rules` come before `RULES`."""
    rules: Mapping[str, Rule] = getattr(kind, "parameter_rules", {})
    return rules.get(name) or RULES.get(name)


def check_parameters(estimator: Any) -> None:
    for name, value in vars(estimator).items():
        if rule := rule_for(type(estimator), name):
            rule.check(f"{name} of {type(estimator).__name__}", value)


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, (int, np.integer)):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def thread_count(estimator: Any) -> int:
    """The threads that an estimator's `n_jobs` allows; -1 is all cores, and -2 all but one."""
    n_jobs = int(getattr(estimator, "n_jobs", None) or 1)
    return min(n_jobs, _MOST_THREADS) if n_jobs > 0 else max(1, int(_n_cores()) + 1 + n_jobs)


def given_or[T](value: T | str, automatic: T) -> T:
    """A parameter's value, unless that is "auto"."""
    return automatic if isinstance(value, str) else value
