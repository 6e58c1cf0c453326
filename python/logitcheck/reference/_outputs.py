"""A module's output is a tensor, or holds one in front. That one is what a dump records."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from torch import Tensor


def _is_rows(value: object) -> bool:
    return isinstance(value, Tensor) and value.ndim > 0


def with_first_tensor(output: Any, tensor: Tensor, *, keeps_others: bool = True) -> Any:
    if isinstance(output, Tensor):
        return tensor
    is_mapping = isinstance(output, Mapping)
    changed: Any = copy.copy(output) if is_mapping else list(output)
    keys = [key for key in (output if is_mapping else range(len(output))) if _is_rows(output[key])]
    for key in keys if not keeps_others else keys[:1]:
        changed[key] = tensor if key == keys[0] else None
    return changed if is_mapping else type(output)(changed)
