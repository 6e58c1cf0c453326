"""Comparing checkpoints and kernel outputs."""

import os
from collections.abc import Mapping
from ctypes import byref
from typing import Any

from . import _native
from ._locations import Location, local_input
from ._native import given
from ._placement import Placement
from ._results import Result
from ._views import describe_arrays

# The name under which the library pairs an array with the other side's only one.
UNNAMED = "array"


def describe_set(side: Any, placement: Placement, kept: list[object]) -> _native.TensorSet:
    if isinstance(side, (str, os.PathLike)):
        return _native.TensorSet(path=local_input(side))
    named = side if isinstance(side, Mapping) else {UNNAMED: side}
    arrays, views = describe_arrays(named, placement.place)
    kept.append(views)
    return _native.TensorSet(arrays=arrays, array_count=len(arrays))


def compare_tensors(
    reference: Any,
    port: Any,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    max_error_ratio: float | None = None,
    max_ulp: int | None = None,
    rules: Location | None = None,
    strict_dtype: bool = False,
    device: str = "auto",
    threads: int = 0,
) -> Result:
    """`logitcheck tensors`. Each side is a path, an array, or a mapping such as a state dict."""
    options = _native.TensorsOptions(
        atol=given("atol", atol),
        rtol=given("rtol", rtol),
        max_error_ratio=given("max_error_ratio", max_error_ratio),
        max_ulp=given("max_ulp", max_ulp),
        rules=local_input(rules),
        strict_dtype=strict_dtype,
    )
    placement, result = Placement(device), _native.Handle("lc_tensor_comparison_free")

    def attempt() -> None:
        kept: list[object] = []
        sides = [describe_set(side, placement, kept) for side in (reference, port)]
        _native.call(
            "lc_compare_tensors",
            _native.context(placement.device, threads),
            *map(byref, sides),
            byref(options),
            byref(result),
        )

    placement.run(attempt)
    placement.add_warning_to("tensor_comparison", result)
    return Result("tensor_comparison", result)
