"""Dumps in memory: loading and saving them."""

import ctypes
import importlib
import itertools
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from ctypes import byref, c_char_p, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, remote
from ._errors import Error
from ._locations import Location, local_input
from ._placement import Placement
from ._text import visible
from ._views import describe_arrays

# As in golden/write.h.
VERSION_KEY, VERSION = "logitcheck_format", "1"


class Dump(dict[str, NDArray[Any]]):
    """NumPy arrays by name, with `metadata`."""

    def __init__(self) -> None:
        super().__init__()
        self.metadata: dict[str, str] = {}

    def save(self, path: Location) -> None:
        save(path, self, self.metadata)

    def __repr__(self) -> str:
        arrays = ", ".join(f"{name}: {a.dtype} {list(a.shape)}" for name, a in self.items())
        return f"Dump({visible(arrays)})"


def _as_dtype(name: str, stored: NDArray[np.uint8], dtype: str) -> NDArray[Any]:
    if dtype.endswith("packed"):
        return stored
    if not dtype.startswith(("bfloat", "float8")):
        return stored.view(dtype)
    try:
        return np.asarray(stored.view(getattr(importlib.import_module("ml_dtypes"), dtype)))
    except ModuleNotFoundError:
        if dtype == "bfloat16":  # which is the upper half of a float32
            return (stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
        raise Error(f"{name!r} is {dtype}, which needs the ml_dtypes package") from None


def _to_numpy(array: _native.Array, owner: _native.Handle) -> NDArray[Any]:
    shape, dtype = array.shape[: array.rank], _native.DTYPE_NAMES[array.dtype]
    memory = (ctypes.c_uint8 * (math.prod(shape) * _native.DTYPE_SIZES[array.dtype])).from_address(
        array.data
    )
    memory.__dict__["owner"] = owner
    values = _as_dtype(os.fsdecode(array.name), np.frombuffer(memoryview(memory), np.uint8), dtype)
    return values.reshape(shape[:-1] if dtype == "complex64" else shape)


def _texts(function: str, arrays: c_void_p) -> Iterator[bytes]:
    for index in itertools.count():
        text = getattr(_native.library, function)(arrays, c_size_t(index))
        if text is None:
            return
        yield text


def dumps_of(owner: _native.Handle) -> list[Dump]:
    """Wraps each case of an lc_arrays without a copy, and passes its warnings on."""
    for warning in _texts("lc_arrays_warning", owner):
        warnings.warn(visible(os.fsdecode(warning)), stacklevel=3)
    dumps, arrays = [], c_void_p(owner.value)
    while arrays:
        dump, array = Dump(), _native.Array()
        for index in range(_native.library.lc_arrays_count(arrays)):
            _native.call("lc_arrays_at", arrays, c_size_t(index), byref(array))
            dump[os.fsdecode(array.name)] = _to_numpy(array, owner)
        for key in _texts("lc_arrays_metadata_key", arrays):
            dump.metadata[os.fsdecode(key)] = os.fsdecode(
                _native.library.lc_arrays_metadata(arrays, key)
            )
        dumps.append(dump)
        arrays = c_void_p(_native.library.lc_arrays_next_case(arrays))
    return dumps


def load_cases(path: Location) -> list[Dump]:
    """Reads every case of a file or folder, in any format that the command reads."""
    arrays = _native.Handle("lc_arrays_free")
    _native.call("lc_load", _native.context(), local_input(path), byref(arrays))
    return dumps_of(arrays)


def load(path: Location) -> Dump:
    """Reads a file or folder that holds one case. Without ml_dtypes, bfloat16 becomes float32."""
    cases = load_cases(path)
    if len(cases) != 1:
        raise Error(f"{path} holds {len(cases)} cases: use load_cases()")
    return cases[0]


def write(
    path: Location,
    arrays: Mapping[str, Any],
    metadata: Mapping[str, str] | None,
    placement: Placement,
) -> None:
    """As save(), but the caller passes the placement's warning on."""
    if metadata is None and not os.fspath(path).lower().endswith(".npy"):
        metadata = getattr(arrays, "metadata", None)
    texts = [_native.encode(text) for pair in (metadata or {}).items() for text in pair]
    pairs = (c_char_p * (len(texts) + 1))(*texts)

    def attempt() -> None:
        described, _views = describe_arrays(arrays, placement.place)
        with remote.writable(os.fspath(path)) as local:
            _native.call(
                "lc_save", _native.encode(local), described, c_size_t(len(described)), pairs, None
            )

    placement.run(attempt)


def save(
    path: Location, arrays: Mapping[str, Any], metadata: Mapping[str, str] | None = None
) -> None:
    """Writes arrays of any framework and device as .safetensors, or a single one as .npy."""
    placement = Placement()
    write(path, arrays, metadata, placement)
    if placement.warning:
        warnings.warn(placement.warning, stacklevel=2)


def save_cases(
    path: Location, cases: Sequence[tuple[Mapping[str, Any], Mapping[str, str]]]
) -> None:
    """Writes the arrays and metadata of several prompts into one .safetensors file."""
    if len(cases) == 1:
        save(path, *cases[0])
        return
    arrays: dict[str, Any] = {}
    metadata = {"logitcheck_cases": str(len(cases))}
    for index, (own_arrays, own_metadata) in enumerate(cases):
        arrays |= {f"case{index}/{name}": array for name, array in own_arrays.items()}
        metadata |= {
            f"case{index}/{key}": text for key, text in own_metadata.items() if key != VERSION_KEY
        }
    save(path, arrays, metadata)
