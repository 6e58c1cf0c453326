"""Dumps in memory: loading and saving them."""

import ctypes
import importlib
import math
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native, remote
from ._errors import Error
from ._locations import Location, local_input
from ._placement import Placement
from ._sides import Keeper
from ._text import visible
from ._trees import Flat, flatten, is_case_list, join_cases
from ._views import describe_arrays, integers

# The limit on a token list in a text file.
MAX_TEXT_BYTES = 100_000_000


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


def dumps_of(owner: _native.Handle) -> list[Dump]:
    """Wraps each case of an lc_arrays without a copy, and passes its warnings on."""
    for warning in _native.items("lc_arrays_warning", owner):
        warnings.warn(visible(os.fsdecode(warning)), stacklevel=3)
    dumps, arrays = [], c_void_p(owner.value)
    while arrays:
        dump, array = Dump(), _native.Array()
        for index in range(_native.library.lc_arrays_count(arrays)):
            _native.call("lc_arrays_at", arrays, c_size_t(index), byref(array))
            dump[os.fsdecode(array.name)] = _to_numpy(array, owner)
        for key in _native.items("lc_arrays_metadata_key", arrays):
            dump.metadata[os.fsdecode(key)] = os.fsdecode(
                _native.library.lc_arrays_metadata(arrays, key)
            )
        dumps.append(dump)
        arrays = c_void_p(_native.library.lc_arrays_next_case(arrays))
    return dumps


def load_cases(
    path: Location, *, dtype: Any = None, shape: Sequence[int] | None = None
) -> list[Dump]:
    """Reads every case of a file or folder, in any format that the command reads.

    `dtype` and `shape` are those of a raw file.
    """
    arrays = _native.Handle("lc_arrays_free")
    context = _native.context(dtype=dtype, shape=shape)
    _native.call("lc_load", context, local_input(path), byref(arrays))
    return dumps_of(arrays)


def load(path: Location, *, dtype: Any = None, shape: Sequence[int] | None = None) -> Dump:
    """Reads a file or folder that holds one case. Without ml_dtypes, bfloat16 becomes float32."""
    cases = load_cases(path, dtype=dtype, shape=shape)
    if len(cases) != 1:
        raise Error(f"{path} holds {len(cases)} cases: use load_cases()")
    return cases[0]


def load_weights(path: Location, original: Location) -> Dump:
    """Reads a checkpoint or a GGUF under the names of `original`, with quantised weights as
    float32."""
    arrays = _native.Handle("lc_arrays_free")
    paths = map(local_input, (path, original))
    _native.call("lc_load_weights", _native.context("cpu"), *paths, byref(arrays))
    return dumps_of(arrays)[0]


def tokens_in(dump: Mapping[str, Any]) -> Any:
    names = [name for name in dump if name in ("tokens", "input_ids") or len(dump) == 1]
    if not names:
        raise Error(f"there are no tokens among {list(dump)[:12]}")
    return dump[names[0]]


def token_source(tokens: Any) -> Any:
    """A path as the list of numbers or of cases that it holds. Anything else stays as it is."""
    if not isinstance(tokens, (str, os.PathLike)):
        return tokens
    try:
        return load_cases(tokens)
    except Error:
        file = os.fsdecode(local_input(tokens) or b"")
        is_short_file = os.path.isfile(file) and os.path.getsize(file) <= MAX_TEXT_BYTES
        text = Path(file).read_bytes() if is_short_file else os.fsencode(tokens)
        if not re.fullmatch(rb"\s*\[?\s*-?\d+(?:[\s,]+-?\d+)*[\s,]*\]?\s*", text):
            raise
        return [int(number) for number in re.findall(rb"-?\d+", text)]


def read_tokens(tokens: Any) -> NDArray[np.int64]:
    """From an array, a list or a text of numbers, or from all cases of a dump."""
    source = token_source(tokens)
    cases = [source] if isinstance(source, Mapping) else source
    if not is_case_list(cases):
        return integers("tokens", source)
    return np.concatenate([integers("tokens", tokens_in(case)).ravel() for case in cases])


def _write(path: Location, flat: Flat) -> None:
    placement, pairs = Placement(), _native.encode_pairs(flat.metadata)

    def attempt() -> None:
        kept = Keeper(placement)
        described = describe_arrays(flat.arrays, kept.view)
        with remote.writable(os.fspath(path)) as local:
            _native.call(
                "lc_save", _native.encode(local), described, c_size_t(len(described)), pairs, None
            )

    placement.run(attempt)
    if placement.warning:
        warnings.warn(placement.warning, stacklevel=3)


def save(path: Location, arrays: Any, metadata: Mapping[str, str] | None = None) -> None:
    """Writes a tree of arrays of any framework and device as .safetensors, or one as .npy."""
    flat = flatten(arrays, metadata)
    if metadata is None and os.fspath(path).lower().endswith(".npy"):
        flat.metadata.clear()
    _write(path, flat)


def save_cases(
    path: Location, cases: Sequence[tuple[Mapping[str, Any], Mapping[str, str]]]
) -> None:
    """Writes the arrays and metadata of several prompts into one .safetensors file."""
    _write(path, join_cases([flatten(*case) for case in cases]))
