"""Imports an engine's package, or says what to install."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .._errors import Error


def need(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise Error(
            f"{sys.executable} has no {module}: pip install {package}, or name a Python that has "
            "it with --engine-python"
        ) from error
