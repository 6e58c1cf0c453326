"""Checks whether a port of a vision-language model matches its reference."""

import importlib
from typing import Any

from . import _native
from ._capture import capture
from ._check import EngineCheck, check
from ._compare import Settings, assert_close, compare
from ._diagnose import Cause, Diagnosis, causes, diagnose
from ._dump import Dump, load, load_cases, load_weights, save, save_cases
from ._errors import Error
from ._preprocess import positions, preprocess
from ._record import record
from ._results import Comparison, Result
from ._tensors import compare_tensors

__version__: str = _native.library.lc_version().decode()
__all__ = [
    "Cause",
    "Comparison",
    "Diagnosis",
    "Dump",
    "EngineCheck",
    "Error",
    "Result",
    "Settings",
    "assert_close",
    "capture",
    "causes",
    "check",
    "compare",
    "compare_tensors",
    "diagnose",
    "load",
    "load_cases",
    "load_weights",
    "positions",
    "preprocess",
    "record",
    "save",
    "save_cases",
]


def __getattr__(name: str) -> Any:
    """What needs PyTorch is imported on first use."""
    if name == "distributed":
        return importlib.import_module(".distributed", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
