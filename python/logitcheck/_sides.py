"""Describes paths, arrays and dumps in memory to the library, which alone interprets them."""

import os
from collections.abc import Callable, Mapping
from ctypes import addressof
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import Error
from ._locations import local_input
from ._placement import Placement
from ._trees import Flat, flatten, is_case_list, join_cases, metadata_of
from ._views import View, describe_arrays, host_copy, integers, is_contiguous, is_cuda, view_of


class Keeper(list[object]):
    """Holds whatever the library has pointers into."""

    def __init__(self, placement: Placement | None = None) -> None:
        super().__init__()
        self.placement = placement or Placement()
        self._views: dict[tuple[int, object], View] = {}

    def view(self, array: Any, is_usable: Callable[[View], bool] = is_contiguous) -> View:
        """An array is copied at most once, so the library can see that it was given twice."""
        key = (id(array), is_usable)
        known = self._views.get(key)
        # The GPU may have failed since.
        if known is None or (known.memory == _native.CUDA and self.placement.device == "cpu"):
            self.append(array)
            self._views[key] = view_of(self.placement.place(array), is_usable)
        return self._views[key]

    def address_of(self, values: NDArray[Any] | None) -> int | None:
        self.append(values)
        return None if values is None else values.ctypes.data

    def pointer_to(self, struct: _native.Sized) -> int:
        self.append(struct)
        return addressof(struct)


def is_path(side: Any) -> bool:
    return isinstance(side, (str, os.PathLike))


def describe_set(side: Any, kept: Keeper) -> _native.TensorSet:
    """A path, or a tree of arrays."""
    if is_path(side):
        return _native.TensorSet(path=local_input(side))
    named, metadata = side if isinstance(side, Flat) else flatten(side)
    arrays = describe_arrays(named, kept.view)
    return _native.TensorSet(
        arrays=arrays, array_count=len(arrays), metadata=_native.encode_pairs(metadata)
    )


def _flatten_case(case: Any, with_activations: bool) -> Flat:
    named = case if isinstance(case, Mapping) else {"logits": case}
    # Without logits everything is passed, since the library's choice of an array to compare
    # depends on what else there is.
    if not with_activations and "logits" in named:
        named = {
            name: value
            for name, value in named.items()
            if name in _native.RESERVED_NAMES or isinstance(value, str)
        }
    arrays, metadata = flatten(named, metadata_of(case))
    # A model's output also holds objects such as its cache.
    wanted = {
        name: array
        for name, array in arrays.items()
        if name in _native.RESERVED_NAMES
        or (
            (with_activations or "logits" not in arrays)
            and (hasattr(array, "shape") or isinstance(array, (list, tuple)))
        )
    }
    return Flat(wanted, metadata)


def flatten_dump(side: Any, with_activations: bool, attention_mask: Any = None) -> Any:
    """Logits, a mapping or a list of cases as a Flat. A path stays one."""
    has_own_mask = is_path(side) or (is_case_list(side) and len(side) > 1)
    if has_own_mask and attention_mask is not None:
        raise Error("a golden file or list of cases brings its own attention_mask")
    if is_path(side):
        return side
    cases = side if is_case_list(side) else [side]
    flat = join_cases([_flatten_case(case, with_activations) for case in cases])
    if attention_mask is not None:
        flat.arrays["attention_mask"] = integers("attention_mask", attention_mask)
    return flat


def _has_usable_rows(view: View) -> bool:
    """Rows must be contiguous and must not overlap; their spacing is free."""
    least = (1, view.shape[-1] if view.shape else 1, 1)
    axes = list(zip(reversed(view.shape), reversed(view.strides), least, strict=False))
    spaced = all(size == 1 or stride >= step for size, stride, step in axes)
    return 0 in view.shape or not axes or (spaced and (axes[0][0] == 1 or axes[0][1] == 1))


def describe_array(array: Any, kept: Keeper) -> _native.Logits:
    view = kept.view(array, _has_usable_rows)
    if not 1 <= len(view.shape) <= 3 or view.dtype == "complex64":
        raise Error(
            f"logits are floats of shape [V], [T, V] or [B, T, V], not {view.dtype} {view.shape}"
        )
    batch, rows, vocab = [1, 1, *view.shape][-3:]
    batch_stride, row_stride, _ = [0, 0, *view.strides][-3:]
    return _native.Logits(
        data=view.address,
        dtype=view.dtype_number(),
        memory=view.memory,
        batch=batch,
        rows=rows,
        vocab=vocab,
        row_stride=row_stride if rows > 1 else 0,
        batch_stride=batch_stride if batch > 1 else 0,
    )


def one_for_each_row(name: str, values: Any, logits: _native.Logits) -> NDArray[np.int64] | None:
    if values is None:
        return None
    numbers = integers(name, values)
    if numbers.size != logits.batch * logits.rows or (
        numbers.ndim > 1 and numbers.shape[-1] != logits.rows
    ):
        raise Error(f"{name} is {list(numbers.shape)}, for rows of {[logits.batch, logits.rows]}")
    return numbers


def _beside_logits(array: Any, logits: _native.Logits) -> Any:
    """On the host, so that the logits alone choose the device, and split as their batch is."""
    array = host_copy(array) if is_cuda(array) else array
    if logits.batch > 1 and np.shape(array) == (logits.batch * logits.rows,):
        return np.reshape(array, (logits.batch, logits.rows))
    return array


def describe_logits(side: Any, attention_mask: Any, kept: Keeper) -> _native.Logits:
    """One side of compare()."""
    if not (is_path(side) or isinstance(side, Mapping) or is_case_list(side)):
        logits = describe_array(side, kept)
        mask = one_for_each_row("attention_mask", attention_mask, logits)
        logits.attention_mask = kept.address_of(mask)
        return logits
    dump = flatten_dump(side, with_activations=False, attention_mask=attention_mask)
    if is_path(dump):
        return _native.Logits(path=local_input(dump))
    logits = _native.Logits()
    if "logits" in dump.arrays:
        # The arrays of a set are contiguous, whereas `data` takes spaced rows without a copy.
        logits = describe_array(dump.arrays.pop("logits"), kept)
        dump.arrays.update({name: _beside_logits(a, logits) for name, a in dump.arrays.items()})
    logits.dump = kept.pointer_to(describe_set(dump, kept))
    return logits
