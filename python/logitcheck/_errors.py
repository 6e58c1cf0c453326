"""The package's exception."""

from ._text import visible


class Error(Exception):
    """The inputs could not be compared, read or written. A wrong port is a result, not an Error."""

    def __str__(self) -> str:
        """Messages quote names from files, and tracebacks go to a terminal."""
        return visible(super().__str__())


class DeviceError(Error):
    """The chosen device cannot do the work."""
