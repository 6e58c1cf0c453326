"""Mistakes between the rotation and the output projection."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._edits import Attention, Edits
from .._mistake import Fit, Mistake, Scope, on_each, rows_of
from .._parts import is_attention
from .inputs import edit_positions

Apply = Callable[[Edits, float], None]

# From which keys each query saw, the queries' rows, the keys' rows and the value, to which it sees.
Masking = Callable[[Tensor, Tensor, Tensor, int], Tensor]


def editing(modules: Sequence[Any], edit: Callable[[Attention, float], None]) -> Apply:
    return on_each(modules, lambda edits, m, value: edits.attention(m, lambda c: edit(c, value)))


def _masking(scope: Scope, modules: Sequence[Any], rule: Masking) -> Apply:
    """Rows count from the prompt's first token, and the padding stays hidden."""

    def edit(call: Attention, value: float) -> None:
        rows = torch.arange(scope.length, device=call.query.device) - scope.padding
        seen = rule(call.allowed(), rows[:, None], rows[None], int(value))
        call.allow(seen & (rows[None] >= 0))

    return editing(modules, edit)


def scale(scope: Scope) -> Iterator[Mistake]:
    def edit(call: Attention, factor: float) -> None:
        call.scaling *= factor

    for where, modules in scope.towers(is_attention):
        fit = Fit((0.9, 0.6, 1.6, 8), right=1, least_change=0.008)
        words = f"a softmax scale of {{}} times the reference's{where}"
        yield Mistake(
            "attention-scale",
            words,
            editing(modules, edit),
            fit,
            is_small=True,
            rows=rows_of(where),
            is_unlikely=bool(where),
        )


def head_mapping(scope: Scope) -> Iterator[Mistake]:
    def remap(pick: Callable[[Tensor, int], Tensor], call: Attention, _: float) -> None:
        heads = pick(torch.arange(call.query.shape[1]), call.key.shape[1])
        call.key, call.value = call.key[:, heads], call.value[:, heads]

    if modules := scope.find(
        lambda m: is_attention(m) and getattr(m, "num_key_value_groups", 1) > 1
    ):
        tiled = editing(modules, partial(remap, lambda heads, count: heads % count))
        yield Mistake("kv-head-mapping", "KV heads tiled (0 1 0 1), not repeated (0 0 1 1)", tiled)
        first = editing(modules, partial(remap, lambda heads, _: heads * 0))
        yield Mistake("kv-head-mapping", "every query head reading KV head 0", first)


def norms(scope: Scope) -> Iterator[Mistake]:
    def leave_out(edits: Edits, module: Any, _: float) -> None:
        for norm in (module.q_norm, module.k_norm):
            edits.around(norm, lambda _forward, x: x)

    for where, modules in scope.towers(lambda m: hasattr(m, "q_norm") and hasattr(m, "k_norm")):
        words = f"the norms of q and k left out{where}"
        yield Mistake("qk-norm", words, on_each(modules, leave_out), rows=rows_of(where))


def causal_mask(scope: Scope) -> Iterator[Mistake]:
    modules, prompt = scope.find(is_attention), scope.prefill - scope.padding
    rules: dict[str, Masking] = {"no causal mask": lambda seen, q, k, _: seen | (k > q)}
    if scope.prefill:
        rules["no causal mask in the prefill"] = lambda seen, q, k, _: seen | (k > q) & (k < prompt)
    for words, rule in rules.items() if modules else ():
        yield Mistake("causal-mask-missing", words, _masking(scope, modules, rule))

    def later_chunks(seen: Tensor, q: Tensor, k: Tensor, size: int) -> Tensor:
        return seen | (q >= size) & (q // size == k // size)

    sizes = sorted({prompt, *(2**n for n in range(4, 14))})
    for size in (size for size in sizes if modules and 1 < size < scope.length - scope.padding - 1):
        yield Mistake(
            "causal-mask-missing",
            f"no causal mask in the chunks of {size} rows after the first",
            _masking(scope, modules, lambda seen, q, k, _, n=size: later_chunks(seen, q, k, n)),  # type: ignore[misc]
            is_unlikely=size != prompt,
        )


def _window_of(module: Any) -> int | None:
    if hasattr(module, "sliding_window"):
        return module.sliding_window  # type: ignore[no-any-return]
    return getattr(getattr(module, "config", None), "sliding_window", None)


def window(scope: Scope) -> Iterator[Mistake]:
    def rule(seen: Tensor, q: Tensor, k: Tensor, width: int) -> Tensor:
        return torch.where(k > q, seen, q - k < width)

    modules, length = scope.find(is_attention), scope.length - scope.padding
    modules = [module for module in modules if _window_of(module)] or modules
    if not modules:
        return
    own = min(_window_of(modules[0]) or length, length)
    widths = {own - 1, own + 1, *(2**n for n in range(2, 18))} - {own}
    if probes := sorted(width for width in widths if 1 < width < length):
        fit = Fit(probes, right=own, scale="whole", lowest=1)
        apply = _masking(scope, modules, rule)
        yield Mistake("sliding-window", "a sliding window of {} keys", apply, fit)
    if own < length:
        apply = _masking(scope, modules, lambda seen, q, k, _: seen | (k <= q))
        yield Mistake("sliding-window", "no sliding window", apply)


def padding(scope: Scope) -> Iterator[Mistake]:
    def edit(call: Attention, _: float) -> None:
        seen = call.allowed()
        seen[:, : scope.padding] = torch.ones_like(seen).tril()[:, : scope.padding]
        call.allow(seen)

    def apply(edits: Edits, value: float) -> None:
        edits.sees_padding = True
        # The padding's own rows come from every layer before.
        editing([m for m in scope.model.get_decoder().modules() if is_attention(m)], edit)(edits, 0)

    if scope.padding and scope.find(is_attention):
        yield Mistake("padding-attended", "the padding before the prompt attended to", apply)


def cache(scope: Scope) -> Iterator[Mistake]:
    modules, prompt = scope.find(is_attention), scope.prefill - scope.padding
    if not modules or not scope.prefill:
        return
    rules: dict[str, Masking] = {
        "each decoded token in the same slot of the cache": (
            lambda seen, q, k, _: seen & ((k < prompt) | (k == q))
        ),
        "each decoded token blind to its own key": (
            lambda seen, q, k, _: seen & ((q < prompt) | (k != q))
        ),
        "the prompt's last key missing from the cache": (
            lambda seen, q, k, _: seen & ((q < prompt) | (k != prompt - 1))
        ),
        "the prompt missing from the cache": lambda seen, q, k, _: (
            seen & ((q < prompt) | (k >= prompt))
        ),
        "an empty cache at every decoded token": lambda seen, q, k, _: (
            seen & ((q < prompt) | (k == q))
        ),
    }
    for words, rule in rules.items():
        yield Mistake("kv-cache", words, _masking(scope, modules, rule), rows="decoded")

    def add_empty_slot(call: Attention, _: float) -> None:
        is_decoded = torch.arange(scope.length, device=call.query.device) >= scope.prefill
        call.allow(torch.cat([call.allowed(), is_decoded[:, None]], 1))
        call.key, call.value = (functional.pad(x, (0, 0, 0, 1)) for x in (call.key, call.value))

    def start_late(edits: Edits, value: float) -> None:
        editing(modules, add_empty_slot)(edits, value)
        edit_positions(scope, edits, lambda ids, rows: ids + (rows >= scope.prefill))

    words = "an empty slot in the cache after the prompt"
    yield Mistake("kv-cache", words, editing(modules, add_empty_slot), rows="decoded")
    if not scope.port_has_positions:
        yield Mistake("kv-cache", f"{words}, which the positions count", start_late, rows="decoded")
