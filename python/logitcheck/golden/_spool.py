"""Keeps finished cases on disk, so that hundreds of prompts take the memory of one."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import torch

from .._trees import VERSION, VERSION_KEY, Flat, join_cases

_ALIGNMENT = 64  # as in golden/safetensors/write.c
_TYPE_NAMES = {
    torch.float64: "F64",
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.int64: "I64",
    torch.int32: "I32",
    torch.int16: "I16",
    torch.int8: "I8",
    torch.uint8: "U8",
    torch.bool: "BOOL",
}


class Case(NamedTuple):
    """One prompt's PyTorch tensors, on the host, and its metadata."""

    tensors: dict[str, Any]
    metadata: dict[str, str]


class _Stored(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int, ...]
    offset: int
    size: int


class Spool:
    def __init__(self, scratch: BinaryIO) -> None:
        self._scratch = scratch
        self.entries: list[Flat] = []

    def add(self, case: Case) -> None:
        stored = {}
        for name, tensor in case.tensors.items():
            data = tensor.cpu().reshape(-1).contiguous().view(torch.uint8).numpy()
            stored[name] = _Stored(
                tensor.dtype, tuple(tensor.shape), self._scratch.seek(0, 2), len(data)
            )
            self._scratch.write(data)
        self.entries.append(Flat(stored, case.metadata))

    def _bytes(self, stored: _Stored) -> torch.Tensor:
        data = torch.empty(stored.size, dtype=torch.uint8)
        self._scratch.seek(stored.offset)
        self._scratch.readinto(data.numpy())  # type: ignore[attr-defined]
        return data

    def read(self, stored: _Stored) -> torch.Tensor:
        return self._bytes(stored).view(stored.dtype).reshape(stored.shape)

    def __iter__(self) -> Iterator[Case]:
        for tensors, metadata in self.entries:
            yield Case({name: self.read(each) for name, each in tensors.items()}, metadata)

    def write_safetensors(self, file: BinaryIO) -> None:
        """The libraries' writers need every tensor in memory at once."""
        tensors, metadata = join_cases(self.entries)
        header: dict[str, Any] = {"__metadata__": {VERSION_KEY: VERSION, **metadata}}
        # Gaps are forbidden, so only putting the widest elements first keeps all aligned.
        order, end = sorted(tensors.items(), key=lambda item: -item[1].dtype.itemsize), 0
        for name, stored in order:
            span = [end, end := end + stored.size]
            header[name] = {
                "dtype": _TYPE_NAMES[stored.dtype],
                "shape": stored.shape,
                "data_offsets": span,
            }
        text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
        text += b" " * (-(8 + len(text)) % _ALIGNMENT)
        file.write(len(text).to_bytes(8, "little") + text)
        for _, stored in order:
            file.write(self._bytes(stored).numpy())
