"""Makes a model compute in another type, without a second copy of its weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, functional
from torch.overrides import TorchFunctionMode

_PRODUCTS = (functional.linear, functional.conv2d, functional.conv3d, torch.matmul, torch.addmm)
_LOOKUPS = (functional.embedding, Tensor.__getitem__)
_VIEWS = ("T", "mT", "data")
_QUERIES_AT_ONCE = 64  # so that their scores stay in the cache


def _is_weight(value: object) -> bool:
    return isinstance(value, Parameter) and value.is_floating_point()


class ComputingIn(TorchFunctionMode):  # type: ignore[misc]
    """Weights seem to have `dtype`, and each is converted as it is used. So the model's own code
    decides what it widens, as it would after being loaded in that type."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs, is_narrow = kwargs or {}, self._dtype != torch.float32
        if func.__name__ == "__get__":
            name = getattr(getattr(func, "__self__", None), "__name__", "")
            if not _is_weight(args[0]):
                return func(*args)
            return self._dtype if name == "dtype" else self._view(func(*args), name)
        if func in _LOOKUPS and any(map(_is_weight, args[:2])):
            return func(*args, **kwargs).to(self._dtype)
        if func is functional.scaled_dot_product_attention and is_narrow:
            return _attend_in_steps(*args, **kwargs)
        if func in _PRODUCTS and args[0].is_cpu and is_narrow and self._are_narrow(args):
            return func(*map(self._widened, args), **kwargs).to(self._dtype)
        named = {name: self._converted(value) for name, value in kwargs.items()}
        return func(*map(self._converted, args), **named)

    def _view(self, value: Any, name: str) -> Any:
        return value.to(self._dtype) if name in _VIEWS else value

    def _converted(self, value: Any) -> Any:
        return value.to(self._dtype) if _is_weight(value) else value

    def _are_narrow(self, args: Sequence[Any]) -> bool:
        return all(_is_weight(x) or x.dtype == self._dtype for x in args if isinstance(x, Tensor))

    def _widened(self, value: Any) -> Any:
        """16-bit kernels sum in float32 too, and most CPUs are far faster in that."""
        if not isinstance(value, Tensor):
            return value
        # A checkpoint is usually 16-bit already, and rounding all of it would cost a pass.
        if _is_weight(value) and value[-1].to(self._dtype).to(value.dtype).equal(value[-1]):
            return value.float()
        return value.to(self._dtype).float()


def _attend_in_steps(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Rounds the scores and the probabilities, as the noisiest right implementations do."""
    dtype, groups = query.dtype, query.shape[-3] // key.shape[-3]
    wide = torch.float32 if query.is_cpu else dtype
    key, value = (x.repeat_interleave(groups, -3).to(wide) for x in (key, value))
    rows = torch.arange(query.shape[-2], device=query.device)
    parts = []
    for chosen in rows.split(_QUERIES_AT_ONCE):
        scores = (query[..., chosen, :].to(wide) @ key.mT).to(dtype)
        scores *= scale or query.shape[-1] ** -0.5
        mask = chosen[:, None] >= rows if is_causal else attn_mask
        if mask is not None:
            mask = mask[..., chosen, :] if mask.shape[-2] > len(chosen) else mask
            if mask.dtype == torch.bool:
                scores.masked_fill_(~mask, torch.finfo(dtype).min)
            else:
                scores += mask
        parts.append((scores.softmax(-1).to(wide) @ value).to(dtype))
    return torch.cat(parts, -2)
