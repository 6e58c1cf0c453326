"""The reference's weights, with a port's in their place."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ._dump import load, load_weights
from ._errors import Error
from ._tensors import compare_tensors
from ._text import visible


def _as_tensor(array: NDArray[Any]) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.uint16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _say(kind: str, text: str) -> None:
    print(f"{kind}: {visible(text)}", file=sys.stderr)


def warn_of_faults(original: str, paths: Sequence[str]) -> None:
    for path in paths:
        if not compare_tensors(original, path, device="cpu"):
            _say(
                "warning",
                f"{path} fails `logitcheck tensors` against the original. A conversion's mistake "
                "is now in both sides, and logits will not show it",
            )


def merged_weights(
    original: str, paths: Sequence[str]
) -> tuple[dict[str, torch.Tensor], list[str]]:
    """Also gives the names of those that were in llama.cpp's K types."""
    weights, replaced, k_quants = dict(load(original)), set[str](), list[str]()
    for path in paths:
        found = load_weights(path, original)
        if not found:
            raise Error(f"{path} has none of the model's weights")
        for name, array in found.items():
            if array.shape != weights[name].shape:
                raise Error(f"{path}: {name} is {array.shape}, not {weights[name].shape}")
        weights |= found
        replaced |= found.keys()
        k_quants += found.keys() & found.metadata.get("k_quants", "").split(",")
    if kept := sorted(weights.keys() - replaced):
        _say("note", f"{len(kept)} weights stay the model's own, such as {kept[0]}")
    return {name: _as_tensor(array) for name, array in weights.items()}, k_quants
