"""Comparing checkpoints and kernel outputs."""

from collections.abc import Sequence
from ctypes import byref
from typing import Any

from . import _native
from ._locations import Location, local_input
from ._native import given
from ._placement import Placement
from ._results import Result
from ._sides import Keeper, describe_set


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
    strict: bool = False,
    dtype: Any = None,
    shape: Sequence[int] | None = None,
    device: str = "auto",
    threads: int = 0,
) -> Result:
    """`logitcheck tensors`. Each side is a path, an array, or a tree such as a state dict."""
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
        kept = Keeper(placement)
        sides = [describe_set(side, kept) for side in (reference, port)]
        _native.call(
            "lc_compare_tensors",
            _native.context(placement.device, threads, dtype, shape),
            *map(byref, sides),
            byref(options),
            byref(result),
        )

    placement.run(attempt)
    placement.add_warning_to("tensor_comparison", result)
    return Result("tensor_comparison", result, strict)
