"""Search spaces: read from TOML or a mapping, checked, and sampled."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import BaseTrial

from awe_automl.data import show_few

FAMILIES = ("lattice", "boost", "published", "match")
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout beside it.
_FOLDER = next(
    path
    for path in (_PACKAGE / "search_spaces", _PACKAGE.parent / "search_spaces")
    if path.is_dir()
)
SpaceLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass
class Parameter:
    """A range for a parameter. Of several with one name, the first whose `when` holds applies."""

    name: str
    distribution: BaseDistribution
    when: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    reweigh: bool = False  # it leaves the lattice as it is
    # Choices that Optuna cannot store, such as tuples, are sampled by position.
    objects: list[Any] | None = None

    def suggest(self, trial: BaseTrial, prefix: str) -> Any:
        name, own = prefix + self.name, self.distribution
        if isinstance(own, CategoricalDistribution):
            choice: Any = trial.suggest_categorical(name, own.choices)
            return choice if self.objects is None else self.objects[choice]
        if isinstance(own, IntDistribution):
            return trial.suggest_int(name, own.low, own.high, step=own.step, log=own.log)
        assert isinstance(own, FloatDistribution)
        return trial.suggest_float(name, own.low, own.high, step=own.step, log=own.log)


@dataclass
class Space:
    """The parameters of one family, or of any estimator if `family` is None."""

    family: str | None = None
    parameters: list[Parameter] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    first: list[dict[str, Any]] = field(default_factory=list)

    def suggest(
        self, trial: BaseTrial, settled: Mapping[str, Any], prefix: str = ""
    ) -> dict[str, Any]:
        """Values for the parameters that apply, and are not `settled` already."""
        values: dict[str, Any] = {}
        for parameter in self.parameters:
            known = {**values, **settled}
            applies = all(
                name in known and known[name] in allowed for name, allowed in parameter.when.items()
            )
            if applies and parameter.name not in known:
                values[parameter.name] = parameter.suggest(trial, prefix)
        return values


def _refuse_unknown(table: Mapping[str, Any], known: Sequence[str]) -> None:
    if unknown := [key for key in table if key not in known]:
        raise ValueError(f"the key {show_few(unknown)} is unknown; use {show_few(known, 10)}")


def _parameter(name: str, given: Any) -> Parameter:
    if isinstance(given, BaseDistribution):
        return Parameter(name, given)
    if isinstance(given, range) and len(given) > 1 and given.step > 0:
        return Parameter(name, IntDistribution(given[0], given[-1], step=given.step))
    if isinstance(given, (str, Real)) or given is None:
        given = [given]
    table = given if isinstance(given, Mapping) else {"choices": given}
    _refuse_unknown(table, ("low", "high", "log", "step", "choices", "when", "reweigh"))
    when = {
        key: value if isinstance(value, list) else [value]
        for key, value in table.get("when", {}).items()
    }
    objects = None
    distribution: BaseDistribution
    if "choices" in table and "low" not in table:
        choices = [
            choice.item() if hasattr(choice, "item") else choice for choice in table["choices"]
        ]
        plain = all(choice is None or isinstance(choice, (str, int, float)) for choice in choices)
        if not plain or len(set(choices)) < len(choices):
            objects, choices = choices, list(range(len(choices)))
        distribution = CategoricalDistribution(choices)
    elif "choices" in table or not all(isinstance(table.get(end), Real) for end in ("low", "high")):
        raise ValueError("give either choices, or the numbers low and high")
    elif isinstance(table["low"], int) and isinstance(table["high"], int):
        distribution = IntDistribution(
            table["low"], table["high"], table.get("log", False), table.get("step", 1)
        )
    else:
        distribution = FloatDistribution(
            table["low"], table["high"], table.get("log", False), table.get("step")
        )
    return Parameter(name, distribution, when, table.get("reweigh", False), objects)


def _read(source: SpaceLike) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    names = sorted(path.stem for path in _FOLDER.glob("*.toml"))
    path = _FOLDER / f"{source}.toml" if source in names else Path(source)
    if not path.is_file():
        raise ValueError(f"it is neither a TOML file nor one of {show_few(names, 20)}")
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _build(content: Mapping[str, Any], depth: int) -> list[Space]:
    header = content.get("space", {})
    _refuse_unknown(header, ("family", "include", "choose", "defaults", "first"))
    if depth > 10:
        raise ValueError("it includes itself")
    if "choose" in header:
        spaces = [space for name in header["choose"] for space in _build(_read(name), depth + 1)]
        families = {space.family for space in spaces}
        if len(content) > 1 or not spaces or None in families or len(families) < len(spaces):
            raise ValueError("choose stands alone, and names spaces of different families")
        return spaces
    space = Space(header.get("family"))
    for part in (
        own for name in header.get("include", []) for own in _build(_read(name), depth + 1)
    ):
        space.family = space.family or part.family
        space.parameters += [own for own in part.parameters if own.name not in content]
        space.defaults |= part.defaults
        space.first += part.first
    space.defaults |= header.get("defaults", {})
    space.first += header.get("first", [])
    if space.family not in (None, *FAMILIES):
        raise ValueError(f"family must be one of {show_few(FAMILIES)}; got {space.family!r}")
    for name, given in content.items():
        if name == "space":
            continue
        has_cases = (
            isinstance(given, list)
            and given
            and all(
                isinstance(case, Mapping) and case.keys() & {"low", "choices"} for case in given
            )
        )
        for case in given if has_cases else [given]:
            try:
                parameter = _parameter(name, case)
                scales = {
                    (type(own.distribution), getattr(own.distribution, "log", 0))
                    for own in (parameter, *space.parameters)
                    if own.name == name
                }
                if len(scales) > 1:
                    raise ValueError(
                        "its cases must be of one kind and agree on log, as Optuna demands"
                    )
                if later := parameter.when.keys() - {own.name for own in space.parameters}:
                    raise ValueError(f"when names {show_few(later)}, which must come before it")
            except (AttributeError, TypeError, ValueError) as error:
                raise ValueError(f"for {name!r}, {error}") from None
            space.parameters.append(parameter)
    if not space.parameters:
        raise ValueError("it has no parameters")
    return [space]


def load_space(source: SpaceLike) -> list[Space]:
    """Read and check a built-in space, a TOML file or a mapping. It gives a `Space` a family."""
    try:
        return _build(_read(source), 0)
    except ValueError as error:
        label = "given" if isinstance(source, Mapping) else repr(os.fspath(source))
        raise ValueError(
            f"The search space {label} is invalid: {str(error).rstrip('.')}."
        ) from None


def suggest(trial: BaseTrial, space: SpaceLike) -> dict[str, Any]:
    """Draw estimator parameters from a space, in your own Optuna objective.

    A space of several families, such as "auto", also returns the chosen one as "family".
    """
    spaces = load_space(space)
    if len(spaces) == 1:
        return spaces[0].defaults | spaces[0].suggest(trial, {})
    by_family: dict[Any, Space] = {own.family: own for own in spaces}
    family = trial.suggest_categorical("family", list(by_family))
    chosen = by_family[family]
    return {"family": family} | chosen.defaults | chosen.suggest(trial, {}, f"{family}.")
