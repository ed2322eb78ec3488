"""The values of trees' nodes: all of them, or only those that differ from the parent's."""

from awe_automl import _core
from awe_automl.data import AnyArray, Floats
from awe_automl.persistence.version_2.arrays import ArrayReader, ArrayWriter

INHERITED_VALUES = "inherited_values"


def write_values(values: Floats, parent: AnyArray, arrays: ArrayWriter) -> None:
    # A plain array is simpler to read, so it gives way only to a form of half its size.
    sparse = _core.changes_of(parent, values, values.size // 2) if values.shape[1] > 1 else None
    if sparse is None:
        arrays.add(values=values)
    else:
        flags, changes = sparse
        arrays.add(value_flags=flags, value_changes=changes)
        arrays.requires.append(INHERITED_VALUES)


def read_values(arrays: ArrayReader, parent: AnyArray, n_classes: int) -> Floats:
    if INHERITED_VALUES not in arrays.requires:
        return arrays.numbers("values")
    flags, changes = arrays.numbers("value_flags"), arrays.floats("value_changes")
    return _core.values_of(parent, flags, changes, n_classes)
