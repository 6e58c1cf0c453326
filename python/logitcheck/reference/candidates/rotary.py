"""Mistakes in the rotary embedding."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._case import has_mrope
from .._edits import Attention, Edits, source_of
from .._mistake import Fit, Mistake, Scope, on_each, rows_of
from .._parts import is_attention, tower_of
from .attention import Apply, editing

_USUAL_BASES = (1e4, 1e6, 1e5, 5e5, 5e6, 1e3, 3e4, 3e7)


@dataclass(frozen=True)
class _Table:
    """The frequencies that some of a scope's attention modules rotate by."""

    where: str
    rotary: Any
    prefix: str  # of its attributes, where each type of layer has a table
    attentions: list[Any]

    @property
    def frequencies(self) -> Tensor:
        return getattr(self.rotary, f"{self.prefix}inv_freq")

    @property
    def settings(self) -> dict[str, Any]:
        settings = getattr(getattr(self.rotary, "config", None), "rope_parameters", None) or {}
        return dict(settings.get(self.prefix[:-1], settings))

    @property
    def base(self) -> float:
        # Scaling spares the highest frequencies, or scales them all alike.
        measured = (self.frequencies[0] / self.frequencies[1]).item() ** len(self.frequencies)
        return float(self.settings.get("rope_theta", measured))

    def powers(self, base: float) -> Tensor:
        count = len(self.frequencies)
        return base ** (-torch.arange(count, dtype=torch.float64) / count)

    def setting(self, make: Callable[[_Table, float], Tensor]) -> Apply:
        return lambda edits, value: edits.set(
            self.rotary, f"{self.prefix}inv_freq", make(self, value).to(self.frequencies)
        )


def _tables(scope: Scope) -> Iterator[_Table]:
    for where, attentions in scope.towers(is_attention):
        tower = tower_of(scope.path_of(attentions[0]))
        inner = {module for each in attentions for module in each.modules()}
        found = [
            (module, name.removesuffix("inv_freq"))
            for path, module in scope.model.named_modules()
            for name, _ in module.named_buffers(recurse=False)
            if tower_of(path) == tower and name.endswith("inv_freq") and "original" not in name
        ]
        for rotary, prefix in [pair for pair in found if pair[0] in inner] or found:
            own = [m for m in attentions if not prefix or _layer_type(m) in (None, prefix[:-1])]
            layers = f" in the {prefix[:-1]} layers" if prefix else ""
            if own:
                yield _Table(layers + where, rotary, prefix, own)


def _layer_type(attention: Any) -> str | None:
    types = getattr(getattr(attention, "config", None), "layer_types", None)
    index = getattr(attention, "layer_idx", None)
    return str(types[index]) if types and index is not None else None


def base(scope: Scope) -> Iterator[Mistake]:
    def rebased(table: _Table, value: float) -> Tensor:
        return table.frequencies.cpu() * table.powers(value) / table.powers(table.base)

    for table in _tables(scope):
        probes = [value for value in _USUAL_BASES if not math.isclose(value, table.base)]
        fit = Fit(probes, right=table.base, least_change=0.01 * table.base, lowest=2)
        words = f"a rotary base of {{}}{table.where}"
        yield Mistake("rope-theta", words, table.setting(rebased), fit, rows=rows_of(table.where))


def scaling(scope: Scope) -> Iterator[Mistake]:
    def unscaled(table: _Table, edits: Edits, value: float) -> None:
        table.setting(lambda t, _: t.powers(t.base))(edits, value)
        if hasattr(table.rotary, f"{table.prefix}attention_scaling"):
            edits.set(table.rotary, f"{table.prefix}attention_scaling", 1.0)

    for table in _tables(scope):
        kind = table.settings.get("rope_type", "default")
        if kind not in ("default", "axial"):
            words = f"the rotary scaling ({kind}) left out{table.where}"
            yield Mistake("rope-scaling", words, partial(unscaled, table))
        words = f"the positions divided by {{}}{table.where}"
        fit = Fit((2, 4, 8, 0.5), right=1, least_change=0.01)
        yield Mistake(
            "rope-scaling",
            words,
            table.setting(lambda t, by: t.frequencies / by),
            fit,
            rows=rows_of(table.where),
        )


def precision(scope: Scope) -> Iterator[Mistake]:
    def rounded(dtype: torch.dtype, table: _Table, _: float) -> Tensor:
        return table.frequencies.to(dtype)

    def round_positions(table: _Table, edits: Edits, _: float) -> None:
        edits.argument(table.rotary, "position_ids", lambda ids: ids.bfloat16().long())

    for table in _tables(scope):
        for name in ("bfloat16", "float16"):
            words = f"the rotary frequencies rounded to {name}{table.where}"
            apply = table.setting(partial(rounded, getattr(torch, name)))
            yield Mistake("rope-precision", words, apply, is_small=True, rows=rows_of(table.where))
        if scope.length > 256:  # Up to there they are exact.
            words = f"the positions rounded to bfloat16{table.where}"
            yield Mistake("rope-precision", words, partial(round_positions, table))


def _wrap_rotation(edits: Edits, module: Any, wrapper: Callable[..., Any]) -> None:
    """The functions that rotate take q and k, or one of them, before the angles."""

    def change(inner: Edits) -> None:
        source = source_of(module)
        for name in dir(source):
            if name.startswith("apply_") and "rotary" in name:
                inner.set(source, name, partial(wrapper, getattr(source, name)))

    edits.during(module, change)


def _count_rotated(args: tuple[Any, ...]) -> int:
    return 2 if len(args) > 1 and args[1].ndim == args[0].ndim else 1


def pairing(scope: Scope) -> Iterator[Mistake]:
    def reorder(table: _Table, columns: int, rotate: Any, *args: Any, **kwargs: Any) -> Any:
        """The same order in q and k leaves their product alone, but for the rotation."""
        width = args[0].shape[-1]
        rotated = width if "vision" in table.where else min(2 * len(table.frequencies), width)
        shape = (-1, 2) if columns else (2, -1)
        order = torch.cat(
            [torch.arange(rotated).view(shape).T.flatten(), torch.arange(rotated, width)]
        )
        count = _count_rotated(args)
        return rotate(*(x[..., order] for x in args[:count]), *args[count:], **kwargs)

    def change(table: _Table, columns: int, edits: Edits, module: Any, _: float) -> None:
        _wrap_rotation(edits, module, partial(reorder, table, columns))

    for table in {table.where.endswith("tower"): table for table in _tables(scope)}.values():
        where = " in the vision tower" if table.where.endswith("tower") else ""
        modules = scope.find(is_attention, "vision" if where else "text")
        for columns, words in ((1, "neighbours (2i, 2i+1)"), (0, "halves (i, i+d/2)")):
            apply = on_each(modules, partial(change, table, columns))
            yield Mistake(
                "rope-interleaved",
                f"the rotary pairs taken as {words}{where}",
                apply,
                rows=rows_of(where),
            )


def width(scope: Scope) -> Iterator[Mistake]:
    def rotate(table: _Table, share: float, is_cut: bool, call: Attention, _: float) -> None:
        half = int(call.query.shape[-1] * share) // 2
        count = len(table.frequencies) if is_cut else half
        frequencies = table.base ** (-torch.arange(half, device=call.query.device) / count)
        rows = torch.arange(scope.length, device=call.query.device)
        angles = scope.inputs.get("position_ids", rows).reshape(-1, 1) * frequencies
        cos, sin = angles.cos().to(call.query.dtype), angles.sin().to(call.query.dtype)
        call.query, call.key = (
            torch.cat([a * cos - b * sin, b * cos + a * sin, rest], -1)
            for x in (call.query, call.key)
            for a, b, rest in [x.tensor_split([half, 2 * half], -1)]
        )

    def leave(_rotate: Any, *args: Any, **kwargs: Any) -> Any:
        return args[:2] if _count_rotated(args) == 2 else args[0]

    def apply(table: _Table, share: float, is_cut: bool, edits: Edits, value: float) -> None:
        for module in table.attentions:
            _wrap_rotation(edits, module, leave)
        editing(table.attentions, partial(rotate, table, share, is_cut))(edits, value)

    for table in _tables(scope):
        if table.where.endswith("tower") or has_mrope(table.rotary):
            continue
        own = table.settings.get("partial_rotary_factor", 1)
        for share in (share for share in (1, 0.5, 0.25, 0.75, 0) if share != own):
            words = f"{share:.0%} of each head rotated{table.where}"
            yield Mistake("rotary-width", words, partial(apply, table, share, False))
            if 0 < share < own:
                words += ", by the highest frequencies"
                yield Mistake(
                    "rotary-width", words, partial(apply, table, share, True), is_unlikely=True
                )


def sections(scope: Scope) -> Iterator[Mistake]:
    def mix(axes: Tensor, forward: Any, x: Tensor, position_ids: Tensor) -> Any:
        """With the same ids on all three axes, the reference's own layout drops out."""
        pure = [forward(x, ids.expand_as(position_ids)) for ids in position_ids]
        chosen = axes.repeat(2).to(x.device)
        return tuple(
            torch.where(chosen == 0, t, torch.where(chosen == 1, h, w))
            for t, h, w in zip(*pure, strict=True)
        )

    def apply(table: _Table, axes: Tensor, edits: Edits, _: float) -> None:
        edits.around(table.rotary, partial(mix, axes))

    for table in (table for table in _tables(scope) if has_mrope(table.rotary)):
        own = list(table.settings.get("mrope_section") or table.rotary.mrope_section)
        index = torch.arange(len(table.frequencies))
        for sizes in {tuple(own), (16, 24, 24), (24, 20, 20), tuple(own[::-1])}:
            if sum(sizes) != len(index):
                continue
            counts = torch.tensor(sizes)
            layouts = {
                "one after another": torch.arange(3).repeat_interleave(counts),
                "interleaved": torch.where(index < 3 * counts[index % 3], index % 3, 0),
            }
            for words, axes in layouts.items():
                words = f"M-RoPE sections of {list(sizes)}, {words}"
                yield Mistake("mrope-sections", words, partial(apply, table, axes))
