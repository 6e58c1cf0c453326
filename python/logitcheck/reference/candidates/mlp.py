"""Mistakes in an MLP or a mixture of experts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import ACT2CLS, ACT2FN

from .._edits import Edits
from .._mistake import Mistake, Scope, on_each, rows_of

_ACTIVATIONS = {
    "gelu": "exact GELU",
    "gelu_pytorch_tanh": "GELU's tanh form",
    "quick_gelu": "quick GELU",
    "silu": "SiLU",
    "relu": "ReLU",
    "relu2": "squared ReLU",
}
_CLASSES = (nn.GELU, *(kind[0] if isinstance(kind, tuple) else kind for kind in ACT2CLS.values()))
_PAIRS = (("gate_proj", "up_proj"), ("w1", "w3"))
_FUSED = ("gate_up_proj", "input_linear")
_SHARED = ("shared_expert", "shared_experts", "shared_mlp")


def activation(scope: Scope) -> Iterator[Mistake]:
    def replace(other: nn.Module, edits: Edits, module: Any, _: float) -> None:
        edits.around(module, lambda _forward, x: other(x))

    grid = torch.linspace(-4, 4, 81, device=scope.model.device)
    for where, modules in scope.towers(lambda m: isinstance(m, _CLASSES)):
        for name, words in _ACTIVATIONS.items():
            other = ACT2FN[name]
            gaps = [float((other(grid) - module(grid.clone())).abs().max()) for module in modules]
            # A tower may mix two functions, and a port that confuses them changes only one.
            if changed := [gap for gap in gaps if gap > 1e-5]:
                yield Mistake(
                    "activation-function",
                    f"{words} as the activation{where}",
                    on_each(modules, partial(replace, other)),
                    is_small=min(changed) < 0.05,
                    rows=rows_of(where),
                    is_unlikely=name.startswith("relu"),
                )


def gate_and_up(scope: Scope) -> Iterator[Mistake]:
    def has_both(module: Any) -> bool:
        return any(hasattr(module, name) for name in (*_FUSED, *(up for _, up in _PAIRS)))

    def swap_halves(module: Any, name: str, edits: Edits) -> None:
        weight = getattr(module, name)
        # [experts, 2 x inner, width], or its last two axes the other way round.
        axis = 1 if weight.shape[1] == 2 * module.down_proj.shape[2] else 2
        swapped = weight.roll(weight.shape[axis] // 2, axis)
        edits.set(module, name, nn.Parameter(swapped, requires_grad=False))

    def swap(edits: Edits, module: Any, _: float) -> None:
        for gate, up in (pair for pair in _PAIRS if all(hasattr(module, name) for name in pair)):
            first, second = getattr(module, gate), getattr(module, up)
            edits.set(module, gate, second)
            edits.set(module, up, first)
        for name in (name for name in _FUSED if hasattr(module, name)):
            if isinstance(getattr(module, name), nn.Module):
                edits.output(getattr(module, name), lambda x: x.roll(x.shape[-1] // 2, -1))
            else:
                edits.during(module, partial(swap_halves, module, name))

    for where, modules in scope.towers(has_both):
        words = f"the gate and up projections swapped{where}"
        yield Mistake("gate-up-swapped", words, on_each(modules, swap), rows=rows_of(where))


def router(scope: Scope) -> Iterator[Mistake]:
    def weigh(is_normalised: bool, forward: Any, *args: Any) -> Any:
        logits, weights, chosen = forward(*args)
        shares = logits.float().softmax(-1).gather(-1, chosen)
        total = shares.sum(-1, keepdim=True) if is_normalised else 1
        return logits, (shares / total).to(weights.dtype), chosen

    def change(is_normalised: bool, edits: Edits, module: Any, _: float) -> None:
        if hasattr(module, "norm_topk_prob"):
            edits.set(module, "norm_topk_prob", is_normalised)
        else:
            edits.around(module, partial(weigh, is_normalised))

    routers = scope.find(lambda m: hasattr(m, "norm_topk_prob")) or scope.find(
        lambda m: type(m).__name__.endswith("TopKRouter")
    )
    for is_normalised, words in ((True, "made to sum to 1"), (False, "not made to sum to 1")):
        if routers:
            apply = on_each(routers, partial(change, is_normalised))
            yield Mistake("router-normalisation", f"the chosen experts' weights {words}", apply)
    if scaled := scope.find(lambda m: getattr(m, "routed_scaling_factor", 1) != 1):
        apply = on_each(scaled, lambda edits, m, _: edits.set(m, "routed_scaling_factor", 1.0))
        yield Mistake("router-normalisation", "routed_scaling_factor left out", apply)


def shared_expert(scope: Scope) -> Iterator[Mistake]:
    def children(*names: str) -> list[nn.Module]:
        found = [m for path, m in scope.modules.items() if path.rpartition(".")[2] in names]
        return found

    def times(factor: float, edits: Edits, module: Any, _: float) -> None:
        edits.output(module, lambda x: x * factor)

    def open_gate(x: Tensor) -> Tensor:
        return torch.full_like(x, 100)

    if experts := children(*_SHARED):
        for factor, words in ((0, "left out"), (2, "added twice")):
            apply = on_each(experts, partial(times, factor))
            yield Mistake("shared-expert", f"the shared expert {words}", apply)
    if gates := children("shared_expert_gate"):
        apply = on_each(gates, lambda edits, m, _: edits.output(m, open_gate))
        yield Mistake("shared-expert", "the shared expert's gate left out", apply)
