"""An error whose remedy depends on how the library was called."""


class FixableError(ValueError):
    """Reads as the cause and the remedy in Python. The `awe` command shows its own remedy."""

    def __init__(self, cause: str, in_python: str, on_command_line: str) -> None:
        super().__init__(cause, in_python, on_command_line)
        self.for_command_line = f"{cause} {on_command_line}"

    def __str__(self) -> str:
        return f"{self.args[0]} {self.args[1]}"
