"""What can go wrong."""


class Error(Exception):
    """The base of all our errors."""


class CompileError(Error):
    """The source is not valid MSL. The message holds each diagnostic, with its line and a caret.

    `file`, `line` and `column` place the first error; `line` is 0 if no one line is at fault.
    """

    def __init__(self, message: str, file: str = "", line: int = 0, column: int = 0) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.column = column


class LaunchError(Error):
    """A launch was refused, or its kernel wrote outside its memory."""


class DeviceError(Error):
    """A device is missing, out of memory, or failed."""


class StrayReadWarning(RuntimeWarning):
    """A kernel read outside its memory, and got zeros."""
