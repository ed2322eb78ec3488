"""Errors whose remedy depends on how the library was called."""

from typing import Any


class FixableError(ValueError):
    """Reads as the cause and the remedy in Python. The `awe` command shows its own remedy."""

    def __init__(self, cause: str, in_python: str, on_command_line: str) -> None:
        super().__init__(cause, in_python, on_command_line)
        self.for_command_line = f"{cause} {on_command_line}"

    def __str__(self) -> str:
        return f"{self.args[0]} {self.args[1]}"


class CellError(FixableError):
    """A cell that cannot be read. A reader of files can find its line by `column` and `text`."""

    def __init__(
        self,
        cause: str,
        column: str,
        text: str,
        in_python: str = "Correct those cells, or leave them empty.",
        on_command_line: str | None = None,
    ) -> None:
        super().__init__(cause, in_python, on_command_line or in_python)
        self.column, self.text = column, text

    def __reduce__(self) -> tuple[Any, ...]:
        return CellError, (self.args[0], self.column, self.text, *self.args[1:])
