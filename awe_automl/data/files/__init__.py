"""Reads a user's file into frames, in which each row keeps its place and its line number."""

from awe_automl.data.files.grid import Wanted
from awe_automl.data.files.table_file import TableFile

__all__ = ["TableFile", "Wanted"]
