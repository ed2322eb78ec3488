"""Fitting on many machines, with Dask."""

from awe_automl.distributed.averaged import fit

__all__ = ["fit"]
