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
from optuna.trial import BaseTrial, Trial

from awe_automl.data import show_few

FAMILIES = ("tables", "lattice", "boost", "published", "match")
_PACKAGE = Path(__file__).parents[1]
# A wheel holds the folder inside the package, and a checkout beside it.
_FOLDER = next(
    path
    for path in (_PACKAGE / "search_spaces", _PACKAGE.parent / "search_spaces")
    if path.is_dir()
)
SpaceLike = str | os.PathLike[str] | Mapping[str, Any]
_HEADER_KEYS = ("family", "include", "choose", "defaults", "first")
_PARAMETER_KEYS = ("low", "high", "log", "step", "choices", "when", "reweigh")
# Spaces that include each other deeper than anyone would by design are taken for a loop.
_DEEPEST_INCLUDE = 10
# Optuna's names for the choice of a family: the usual one, and the start of any other.
_FAMILY, _FAMILY_AMONG = "family", "family among "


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
        name, domain = prefix + self.name, self.distribution
        if isinstance(domain, CategoricalDistribution):
            choice: Any = trial.suggest_categorical(name, domain.choices)
            return choice if self.objects is None else self.objects[choice]
        if isinstance(domain, IntDistribution):
            return trial.suggest_int(
                name, domain.low, domain.high, step=domain.step, log=domain.log
            )
        assert isinstance(domain, FloatDistribution)
        return trial.suggest_float(name, domain.low, domain.high, step=domain.step, log=domain.log)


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
        raise ValueError(
            f"the key {show_few(unknown)} is unknown; use {show_few(known, len(known))}"
        )


def _choices(given: Any) -> tuple[CategoricalDistribution, list[Any] | None]:
    """The distribution, and the objects that it stands for if Optuna cannot store them."""
    choices = [choice.item() if hasattr(choice, "item") else choice for choice in given]
    plain = all(choice is None or isinstance(choice, (str, int, float)) for choice in choices)
    if plain and len(set(choices)) == len(choices):
        return CategoricalDistribution(choices), None
    return CategoricalDistribution(list(range(len(choices)))), choices


def _interval(table: Mapping[str, Any]) -> BaseDistribution:
    if "choices" in table or not all(isinstance(table.get(end), Real) for end in ("low", "high")):
        raise ValueError("give either choices, or the numbers low and high")
    low, high, log = table["low"], table["high"], table.get("log", False)
    if isinstance(low, int) and isinstance(high, int):
        return IntDistribution(low, high, log, table.get("step", 1))
    return FloatDistribution(low, high, log, table.get("step"))


def _parameter(name: str, given: Any) -> Parameter:
    if isinstance(given, BaseDistribution):
        return Parameter(name, given)
    if isinstance(given, range) and len(given) > 1 and given.step > 0:
        return Parameter(name, IntDistribution(given[0], given[-1], step=given.step))
    if isinstance(given, (str, Real)) or given is None:
        given = [given]
    table = given if isinstance(given, Mapping) else {"choices": given}
    _refuse_unknown(table, _PARAMETER_KEYS)
    when = {
        key: value if isinstance(value, list) else [value]
        for key, value in table.get("when", {}).items()
    }
    is_choice = "choices" in table and "low" not in table
    distribution, objects = _choices(table["choices"]) if is_choice else (_interval(table), None)
    return Parameter(name, distribution, when, table.get("reweigh", False), objects)


def _read(source: SpaceLike) -> Mapping[str, Any]:
    if isinstance(source, Mapping):
        return source
    names = sorted(path.stem for path in _FOLDER.glob("*.toml"))
    path = _FOLDER / f"{source}.toml" if source in names else Path(source)
    if not path.is_file():
        raise ValueError(f"it is neither a TOML file nor one of {show_few(names, len(names))}")
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _cases(given: Any) -> list[Any]:
    """A list of ranges is several cases of a parameter. Any other list is its choices."""
    has_cases = (
        isinstance(given, list)
        and given
        and all(isinstance(case, Mapping) and case.keys() & {"low", "choices"} for case in given)
    )
    return given if has_cases else [given]


def _check_follows(parameter: Parameter, earlier: list[Parameter]) -> None:
    scales = {
        (type(case.distribution), getattr(case.distribution, "log", False))
        for case in (parameter, *earlier)
        if case.name == parameter.name
    }
    if len(scales) > 1:
        raise ValueError("its cases must be of one kind and agree on log, as Optuna demands")
    if later := parameter.when.keys() - {other.name for other in earlier}:
        raise ValueError(f"when names {show_few(later)}, which must come before it")


def _add_parameter(space: Space, name: str, given: Any) -> None:
    for case in _cases(given):
        try:
            parameter = _parameter(name, case)
            _check_follows(parameter, space.parameters)
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"for {name!r}, {error}") from None
        space.parameters.append(parameter)


def _named_spaces(sources: Sequence[SpaceLike], depth: int) -> list[Space]:
    """The spaces that one at this depth includes, or chooses among."""
    return [space for source in sources for space in _build(_read(source), depth + 1)]


def _from_header(content: Mapping[str, Any], depth: int) -> Space:
    """A space with all that it includes, except the parameters that it gives anew."""
    header = content.get("space", {})
    space = Space(header.get("family"))
    for included in _named_spaces(header.get("include", []), depth):
        space.family = space.family or included.family
        space.parameters += [
            parameter for parameter in included.parameters if parameter.name not in content
        ]
        space.defaults |= included.defaults
        space.first += included.first
    space.defaults |= header.get("defaults", {})
    space.first += header.get("first", [])
    if space.family not in (None, *FAMILIES):
        raise ValueError(f"family must be one of {show_few(FAMILIES)}; got {space.family!r}")
    return space


def _build(content: Mapping[str, Any], depth: int) -> list[Space]:
    header = content.get("space", {})
    _refuse_unknown(header, _HEADER_KEYS)
    if depth > _DEEPEST_INCLUDE:
        raise ValueError("it includes itself")
    if "choose" in header:
        spaces = _named_spaces(header["choose"], depth)
        families = {space.family for space in spaces}
        if len(content) > 1 or not spaces or None in families or len(families) < len(spaces):
            raise ValueError("choose stands alone, and names spaces of different families")
        return spaces
    space = _from_header(content, depth)
    for name, given in content.items():
        if name != "space":
            _add_parameter(space, name, given)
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


def is_family_choice(name: str) -> bool:
    return name == _FAMILY or name.startswith(_FAMILY_AMONG)


def family_choice(trial: BaseTrial, families: Sequence[str]) -> str:
    """Optuna's name for a choice among these families.

    Optuna refuses new choices under an old name, and a stored study may have had other families.
    """
    earlier = trial.study.get_trials(deepcopy=False) if isinstance(trial, Trial) else []
    offers = (other.distributions[_FAMILY] for other in earlier if _FAMILY in other.distributions)
    is_free = next(offers, None) in (None, CategoricalDistribution(families))
    return _FAMILY if is_free else _FAMILY_AMONG + ", ".join(families)


def suggest(trial: BaseTrial, space: SpaceLike) -> dict[str, Any]:
    """Draw estimator parameters from a space, in your own Optuna objective.

    A space of several families, such as "auto", also returns the chosen one as "family".
    """
    spaces = load_space(space)
    if len(spaces) == 1:
        return spaces[0].defaults | spaces[0].suggest(trial, {})
    by_family: dict[Any, Space] = {option.family: option for option in spaces}
    families = list(by_family)
    family = trial.suggest_categorical(family_choice(trial, families), families)
    chosen = by_family[family]
    return {"family": family} | chosen.defaults | chosen.suggest(trial, {}, f"{family}.")
