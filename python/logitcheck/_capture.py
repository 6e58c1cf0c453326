"""A dump that fills while a model runs. Knows the dump layout, and nothing of hooks."""

from __future__ import annotations

import math
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ._dump import save
from ._errors import Error
from ._native import RESERVED_NAMES
from ._views import is_torch

# How arrays are laid out, where that is not as [rows, width].
_PER_TOKEN = frozenset({"tokens", "attention_mask"})
_AS_GIVEN = frozenset({"pixel_values", "pixel_values_videos", "position_ids", "rope_delta"})
_GRIDS = frozenset({"image_grid_thw", "video_grid_thw"})


def copy_to_host(name: str, array: Any) -> Any:
    """Copy now: models overwrite their activations in place, and device memory is scarce."""
    if is_torch(array):
        return array.detach().to("cpu", copy=True).contiguous()
    try:
        # CuPy refuses the implicit transfer that NumPy asks for.
        copy = array.get() if type(array).__module__.startswith("cupy") else np.array(array)
    except (TypeError, ValueError) as error:
        raise Error(
            f"'{name}' has no values to record; under jax.jit, return it or pass dump.add "
            f"to jax.debug.callback ({type(error).__name__})"
        ) from error
    if copy.dtype.kind in "OUS":
        raise Error(f"'{name}' is not an array of numbers")
    return copy


def _in_dump_layout(name: str, array: Any) -> Any:
    if name in _PER_TOKEN or array.ndim == 0:
        return array.reshape(-1)
    if name in _GRIDS:
        return array.reshape(-1, array.shape[-1])
    if name == "position_ids" and array.ndim == 3:
        return array.reshape(array.shape[0], -1)
    if name in _AS_GIVEN or 0 in array.shape:
        return array
    return array.reshape(-1, array.shape[-1])


def _row_axis(name: str) -> int:
    return -1 if name == "position_ids" else 0


def _row_type(name: str, array: Any) -> str:
    """Describe what all rows under one name must share."""
    shape = [str(size) for size in array.shape]
    shape[_row_axis(name)] = "rows"
    return f"{array.dtype} [{', '.join(shape)}]"


class Entries:
    """Follows which sequence each row belongs to, call after call."""

    def __init__(self) -> None:
        self._runs: list[tuple[int, int]] = []  # entry and count
        self._current = range(0)  # the entries of the last call
        self._has_batch = self._is_lost = False

    def add_call(
        self, batch: int, length: int, *, is_new: bool = False, is_reordered: bool = False
    ) -> None:
        """Unless the call `is_new`, each entry continues the last call's at the same index."""
        self._has_batch |= batch > 1
        if is_new or not self._runs:
            self._current = range(self._current.stop, self._current.stop + batch)
        elif (is_reordered or batch != len(self._current)) and not self._is_lost:
            self._is_lost = True
            warnings.warn(
                "the batch was reordered or resized between calls, as beam search does, so the "
                "capture cannot say which prompt a row belongs to",
                stacklevel=3,
            )
        self._runs += [(entry, length) for entry in self._current if length]

    def text(self) -> str | None:
        if self._is_lost or not self._has_batch:
            return None
        return ",".join(f"{entry}x{count}" for entry, count in self._runs) or None


class Capture(Mapping[str, Any]):
    """Named host arrays and string metadata. PyTorch tensors stay so; others become NumPy's."""

    def __init__(self) -> None:
        self.metadata: dict[str, str] = {}
        self.entries = Entries()
        self._pieces: dict[str, list[Any]] = {}

    @property
    def row_entries(self) -> str | None:
        """Each row's batch entry, as runs such as `0x40,1x40,0x1,1x1`; None without a batch.

        It joins the metadata wherever the capture is saved or compared.
        """
        return self.entries.text()

    def add(self, name: str, array: Any) -> None:
        """Record a copy of `array`, after any rows that `name` already has."""
        if not name or "," in name:
            raise Error(f"'{name}' cannot name a tensor: it is empty or has a comma")
        name = "tokens" if name == "input_ids" else name
        copy = copy_to_host(name, array)
        self.append(name, copy)
        if name == "tokens":
            *batch, length = copy.shape or (1,)
            self.entries.add_call(math.prod(batch), length)

    def append(self, name: str, copy: Any) -> None:
        """As add(), for a recorder that makes the host copy and tells `entries` of the calls."""
        piece = _in_dump_layout(name, copy)
        if name in self._pieces:
            old, new = _row_type(name, self._pieces[name][0]), _row_type(name, piece)
            if old != new:
                raise Error(f"cannot append {new} to '{name}', which is {old}")
        elif name not in RESERVED_NAMES:
            order = self.metadata.get("order")
            self.metadata["order"] = f"{order},{name}" if order else name
        self._pieces.setdefault(name, []).append(piece)

    def discard(self, name: str) -> None:
        self._pieces.pop(name, None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a safetensors dump."""
        if not self:
            raise Error("nothing was captured: call the model itself, not its forward method")
        save(path, self, self.metadata)

    def __getitem__(self, name: str) -> Any:
        pieces = self._pieces[name]
        if len(pieces) > 1:
            join = sys.modules["torch"].cat if is_torch(pieces[0]) else np.concatenate
            pieces[:] = [join(pieces, _row_axis(name))]
        return pieces[0]

    def __contains__(self, name: object) -> bool:
        return name in self._pieces

    def __iter__(self) -> Iterator[str]:
        return iter(self._pieces)

    def __len__(self) -> int:
        return len(self._pieces)

    def __repr__(self) -> str:
        return f"<Capture of {len(self)} tensors>"


@contextmanager
def capture(model: Any = None, *, modules: str | bool = True) -> Iterator[Capture]:
    """Record what a PyTorch model receives and computes inside the `with` block.

    `modules` picks the activations: True for blocks and their sub-blocks, False for none, or a
    regular expression that whole module paths must match. Without a model, fill the dump with
    `add`.
    """
    dump = Capture()
    if model is None:
        yield dump
        return
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.nn.Module):
        raise Error(
            f"capture needs a torch.nn.Module, not {type(model).__name__}; "
            "for other frameworks use capture() and dump.add"
        )
    from ._torch_recorder import Recorder
    from ._vllm_recorder import VllmRecorder, is_vllm_model

    is_vllm = is_vllm_model(model)
    recorder = VllmRecorder(model, dump.add, dump.metadata) if is_vllm else Recorder(model, dump)
    with recorder.attached(modules):
        yield dump
