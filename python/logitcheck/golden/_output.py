"""Writes goldens: safetensors, or the JSONL and pickle files that MaxText reads."""

from __future__ import annotations

import json
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from .._errors import Error
from .._trees import VERSION, VERSION_KEY

if TYPE_CHECKING:  # It imports PyTorch, which bad flags should not wait for.
    from ._spool import Case, Spool


def check_destination(location: str, inputs: Iterable[str]) -> None:
    """Refuse an output before the model is loaded, rather than after it has run."""
    if "://" in location:
        return
    path = Path(location).resolve()
    if path.is_dir():
        raise Error(f"{location} is a folder")
    if not path.parent.is_dir():
        raise Error(f"{location}: its folder does not exist")
    if path.exists() and any(os.path.exists(name) and path.samefile(name) for name in inputs):
        raise Error(f"{location} is also an input")


@contextmanager
def replacing(location: str) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `location` on success."""
    if os.path.exists(location) and not os.path.isfile(location):
        with open(location, "wb") as pipe_or_device:
            yield pipe_or_device
        return
    path = Path(location).resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".logitcheck-") as folder:
        temporary = Path(folder, path.name)
        with temporary.open("wb") as file:
            yield file
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)


def _maxtext_record(case: Case) -> dict[str, Any]:
    """MaxText expects NumPy arrays, float32 for every float, and no batch axis."""
    record: dict[str, Any] = {VERSION_KEY: VERSION, **case.metadata}
    for name, tensor in case.tensors.items():
        array = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
        is_batched = name not in ("logits", "hidden_states") and array.ndim > 1 and len(array) == 1
        record[name] = array[0] if is_batched else array
    return record


def _json_pieces(value: Any) -> Iterator[str]:
    """Encode a row at a time: as Python lists, one image prompt's logits take gigabytes."""
    if isinstance(value, dict):
        for index, (key, member) in enumerate(value.items()):
            yield f"{', ' if index else '{'}{json.dumps(key)}: "
            yield from _json_pieces(member)
        yield "}"
    elif isinstance(value, np.ndarray) and value.ndim > 1 and len(value):
        for index, row in enumerate(value):
            yield ", " if index else "["
            yield from _json_pieces(row)
        yield "]"
    else:
        yield json.dumps(value.tolist() if isinstance(value, np.ndarray) else value)


@contextmanager
def spool_for(location: str) -> Iterator[Spool]:
    """Beside a local output, since the temporary folder may be in memory."""
    from ._spool import Spool

    is_file = "://" not in location and (os.path.isfile(location) or not os.path.exists(location))
    with tempfile.TemporaryFile(dir=Path(location).resolve().parent if is_file else None) as file:
        yield Spool(file)


def write(path: str, output_format: str, cases: Spool) -> None:
    with replacing(path) as file:
        if output_format == "pickle":
            pickle.dump([_maxtext_record(case) for case in cases], file, protocol=4)
        elif output_format == "json":
            for case in cases:
                file.writelines(piece.encode() for piece in _json_pieces(_maxtext_record(case)))
                file.write(b"\n")
        else:
            cases.write_safetensors(file)
