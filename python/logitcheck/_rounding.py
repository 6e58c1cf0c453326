"""Rounds activations and the KV cache as a quantised engine does, for its noise floor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from transformers.cache_utils import Cache

from ._torch_modules import output_head

_E2M1 = (0, 0.5, 1, 1.5, 2, 3, 4, 6)
_LARGEST_E4M3 = 448
_K_BLOCK = 256
_K_MARK = "logitcheck_has_k_quants"


def _in_blocks(values: Tensor, length: int, rounded: Callable[[Tensor], Tensor]) -> Tensor:
    width = values.shape[-1]
    blocks = torch.nn.functional.pad(values, (0, -width % length)).unflatten(-1, (-1, length))
    return rounded(blocks).flatten(-2)[..., :width]


def _scale(values: Tensor, largest_code: float) -> Tensor:
    return values.abs().amax(-1, keepdim=True).clamp(min=1e-30) / largest_code


def _fp8(values: Tensor) -> Tensor:
    """With one scale for the tensor, the coarsest that engines use."""
    scale = _scale(values.flatten(), _LARGEST_E4M3)
    return (values / scale).to(torch.float8_e4m3fn).float() * scale


def _nvfp4_blocks(blocks: Tensor) -> Tensor:
    grid = blocks.new_tensor(_E2M1)
    scales = _fp8(_scale(blocks, _E2M1[-1])).clamp(min=1e-30)
    codes = torch.bucketize(blocks.abs() / scales, (grid[1:] + grid[:-1]) / 2)
    return grid[codes].copysign(blocks) * scales


def _int8_blocks(blocks: Tensor) -> Tensor:
    scales = _scale(blocks, 127)
    return (blocks / scales).round() * scales


_ROUNDINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "float16": Tensor.half,
    "bfloat16": Tensor.bfloat16,
    "fp8": _fp8,
    "nvfp4": lambda values: _in_blocks(values, 16, _nvfp4_blocks),
    "int8": lambda values: _in_blocks(values, 32, _int8_blocks),
}


def rounded(values: Tensor, kind: str) -> Tensor:
    return _ROUNDINGS[kind](values.float()).to(values.dtype)


def _products(model: Any, kind: str) -> list[torch.nn.Module]:
    """The FP8 and NVFP4 recipes leave the head and the vision tower wide; llama.cpp does not."""
    is_recipe = kind in ("fp8", "nvfp4")
    return [
        module
        for path, module in (model.get_decoder() if is_recipe else model).named_modules()
        if (type(module).__name__ in ("Linear", "Conv1D") or path.endswith(".experts"))
        and not (is_recipe and module is output_head(model))
    ]


def mark_k_quants(model: Any, weights: Iterable[Tensor]) -> None:
    """For a product with such weights, llama.cpp rounds the input in longer, noisier blocks.

    They are known by their sizes, since the loader renames, transposes and stacks weights.
    """
    sizes = {frozenset(weight.shape[-2:]) for weight in weights}
    for module in _products(model, "int8"):
        if any(frozenset(own.shape[-2:]) in sizes for own in module.parameters()):
            setattr(module, _K_MARK, True)


def _rounded_input(module: torch.nn.Module, values: Tensor, kind: str) -> Tensor:
    if kind == "int8" and hasattr(module, _K_MARK) and values.shape[-1] % _K_BLOCK == 0:
        return _in_blocks(values.float(), _K_BLOCK, _int8_blocks).to(values.dtype)
    return rounded(values, kind)


@contextmanager
def rounding(model: Any, activations: str | None, cache: str | None) -> Iterator[None]:
    def round_input(module: torch.nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return (_rounded_input(module, args[0], str(activations)), *args[1:]) if args else args

    def update(self: Cache, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> Any:
        return store(self, rounded(keys, str(cache)), rounded(values, str(cache)), *args, **kwargs)

    store = Cache.update
    with ExitStack() as stack:
        for module in _products(model, activations) if activations else ():
            stack.enter_context(module.register_forward_pre_hook(round_input))
        if cache:
            stack.enter_context(patch.object(Cache, "update", update))
        yield
