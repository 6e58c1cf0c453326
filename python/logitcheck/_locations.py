"""Turns the locations that users give into local paths for the library."""

import os
import re
from collections.abc import Sequence

from . import _native, remote

Location = str | os.PathLike[str]


def local_input(location: Location | None) -> bytes | None:
    return None if location is None else _native.encode(remote.fetch(os.fspath(location)))


def local_model(model: Location | None) -> bytes | None:
    return None if model is None else _native.encode(remote.fetch_model(os.fspath(model)))


def split_paths(text: str) -> tuple[str, ...]:
    """Commas part several files, but may also be in the name of one."""
    if "://" in text:
        return tuple(re.split(r",(?=\w+://)", text))
    return (text,) if os.path.exists(text) else tuple(filter(None, text.split(",")))


def as_paths(given: Sequence[Location] | Location) -> list[str]:
    """From a list, or from one text with commas."""
    if isinstance(given, (str, os.PathLike)):
        return list(split_paths(os.fspath(given)))
    return [os.fspath(path) for path in given]
