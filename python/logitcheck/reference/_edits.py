"""Changes to a model that last for one run."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import wraps
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from .._torch_modules import first_tensor
from ._outputs import with_first_tensor


@dataclass
class Attention:
    """What attention is about to get, after the rotation: [1, heads, rows, width] each."""

    query: Tensor
    key: Tensor
    value: Tensor
    scaling: float
    mask: Tensor | None
    is_causal: bool

    def allowed(self) -> Tensor:
        """[queries, keys]: which key each query sees."""
        queries, keys = self.query.shape[2], self.key.shape[2]
        if self.mask is None:
            everything = torch.ones(queries, keys, dtype=torch.bool, device=self.query.device)
            return everything.tril() if self.is_causal else everything
        mask = self.mask[0, 0].expand(queries, -1)
        return mask.clone() if mask.dtype == torch.bool else mask > torch.finfo(mask.dtype).min / 2

    def allow(self, allowed: Tensor) -> None:
        bias = torch.zeros_like(allowed, dtype=self.query.dtype)
        self.mask = bias.masked_fill(~allowed, torch.finfo(bias.dtype).min)[None, None]


class Edits(ExitStack):
    """Each method changes the model, and leaving the `with` block undoes them all."""

    def __init__(self) -> None:
        super().__init__()
        self.touched: set[nn.Module] = set()
        self.sees_padding = False  # Set it where the padding's own rows come to matter.

    def set(self, owner: Any, name: str, value: Any) -> None:
        """Sets an attribute, a buffer, a parameter or a child."""
        if isinstance(owner, nn.Module):
            self.touched.add(owner)
        if hasattr(type(owner), name) and name not in vars(owner):
            self.callback(delattr, owner, name)
        else:
            self.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def around(self, module: nn.Module, wrapper: Callable[..., Any]) -> None:
        """`wrapper(forward, *args, **kwargs)` runs in place of the module's forward."""
        forward = module.forward
        self.set(module, "forward", wraps(forward)(lambda *a, **k: wrapper(forward, *a, **k)))

    def during(self, module: nn.Module, change: Callable[[Edits], None]) -> None:
        """Edits that hold only while the module runs: those of globals, and copies of weights."""

        def run(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            with Edits() as inner:
                change(inner)
                return forward(*args, **kwargs)

        self.around(module, run)

    def argument(self, module: nn.Module, name: str | int, edit: Callable[[Any], Any]) -> None:
        """Changes an argument, by its name or its place, unless it is None."""
        names = list(inspect.signature(module.forward).parameters)
        key = names[name] if isinstance(name, int) else name

        def run(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            given = list(args)
            if key in names[: len(given)]:
                given[names.index(key)] = edit(given[names.index(key)])
            elif kwargs.get(key) is not None:
                kwargs[key] = edit(kwargs[key])
            return forward(*given, **kwargs)

        self.around(module, run)

    def output(self, module: nn.Module, edit: Callable[[Tensor], Tensor]) -> None:
        """Changes the module's output, or the first tensor in it."""

        def run(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            output = forward(*args, **kwargs)
            tensor = first_tensor(output)
            return output if tensor is None else with_first_tensor(output, edit(tensor))

        self.around(module, run)

    def attention(self, module: nn.Module, edit: Callable[[Attention], None]) -> None:
        """For a module that calls Hugging Face's attention interface."""

        def wrap(attend: Callable[..., Any]) -> Callable[..., Any]:
            def run(owner: Any, q: Tensor, k: Tensor, v: Tensor, *rest: Any, **options: Any) -> Any:
                mask = rest[0] if rest else options.pop("attention_mask", None)
                is_causal = options.get("is_causal", getattr(owner, "is_causal", True))
                scaling = options.get("scaling") or q.shape[-1] ** -0.5
                call = Attention(q, k, v, scaling, mask, is_causal)
                edit(call)
                with Edits() as inner:
                    if hasattr(owner, "num_key_value_groups"):
                        groups = call.query.shape[1] // call.key.shape[1]
                        inner.set(owner, "num_key_value_groups", groups)
                    options["scaling"] = call.scaling
                    return attend(owner, call.query, call.key, call.value, call.mask, **options)

            return run

        def change(inner: Edits) -> None:
            source = source_of(module)
            if eager := getattr(source, "eager_attention_forward", None):
                inner.set(source, "eager_attention_forward", wrap(eager))
            fused = ALL_ATTENTION_FUNCTIONS["sdpa"]
            ALL_ATTENTION_FUNCTIONS["sdpa"] = wrap(fused)
            inner.callback(ALL_ATTENTION_FUNCTIONS.__setitem__, "sdpa", fused)

        self.during(module, change)


def source_of(module: nn.Module) -> Any:
    """The Python module whose functions its forward calls."""
    return sys.modules[type(module).forward.__module__]
