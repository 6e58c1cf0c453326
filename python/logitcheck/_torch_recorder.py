"""The hooks that copy a PyTorch model's inputs and outputs into a Capture."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ._capture import Capture
from ._native import RESERVED_NAMES
from ._torch_modules import (
    activation_modules,
    facts,
    first_tensor,
    named_tensors,
    position_consumers,
)

_GRID_OF = {"pixel_values": "image_grid_thw", "pixel_values_videos": "video_grid_thw"}

_Args = tuple[Any, ...]
_Kwargs = dict[str, Any]


def _is_integer(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.int32, torch.int64)


def _find_tokens(inputs: Mapping[str, Tensor]) -> Tensor | None:
    """Take them by name, or else the first argument if that holds integers."""
    for name in ("input_ids", "tokens"):
        if name in inputs:
            return inputs[name]
    if "inputs_embeds" in inputs:
        return None
    name, first = next(iter(inputs.items()), ("", None))
    if first is None or name in RESERVED_NAMES or not _is_integer(first):
        return None
    return first


def _tensors_in(value: object, depth: int = 4) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif depth:
        members = getattr(value, "__dict__", {}).values()
        for member in value if isinstance(value, (tuple, list)) else members:
            yield from _tensors_in(member, depth - 1)


def _cache_sums(fields: Mapping[str, Any], batch: int) -> Tensor | None:
    """A number for each entry of the cache among `fields`, which moves when the entry does.

    Beam search reorders the cache between calls, and nothing in the other arguments shows it. The
    last tensor is the last layer's, which depends on all of the entry's tokens.
    """
    if batch == 1:
        return None
    cache = fields.get("past_key_values", fields.get("cache_params"))
    held = [x for x in _tensors_in(cache) if x.ndim > 1 and len(x) == batch]
    return held[-1].detach().flatten(1).float().nansum(1).cpu() if held else None


class Recorder:
    """Appends the rows of each call of `model` to `dump`, one batch entry after another."""

    def __init__(self, model: nn.Module, dump: Capture) -> None:
        self._model = model
        self._dump = dump
        self._rows = 0
        self._sums: Tensor | None = None  # of the cache that the last call left
        # These describe the call in progress.
        self._batch, self._length = 1, 0
        self._is_reordered = False
        self._given_positions: Tensor | None = None
        self._used_positions: Tensor | None = None
        self._logits_to_keep = 0

    @contextmanager
    def attached(self, modules: str | bool) -> Iterator[None]:
        """Keep the hooks on the model for the length of a `with` block."""
        model = self._model
        self._dump.metadata.update(facts(model))
        with ExitStack() as hooks:
            keep = hooks.enter_context
            keep(model.register_forward_pre_hook(self._before_call, with_kwargs=True))
            keep(model.register_forward_hook(self._after_call))
            for module in position_consumers(model):
                keep(module.register_forward_pre_hook(self._see_positions, with_kwargs=True))
            for path, module in activation_modules(model, modules).items():
                name = f"{path}.output" if path in RESERVED_NAMES else path
                keep(module.register_forward_hook(partial(self._record_activation, name)))
            yield

    def _before_call(self, model: nn.Module, args: _Args, kwargs: _Kwargs) -> tuple[_Args, _Kwargs]:
        inputs = named_tensors(model, args, kwargs)
        self._given_positions, self._used_positions = inputs.get("position_ids"), None
        tokens, embeddings = _find_tokens(inputs), inputs.get("inputs_embeds")
        rows = embeddings[..., 0] if tokens is None and embeddings is not None else tokens
        self._length = 0
        if rows is not None:
            self._batch, self._length = torch.atleast_2d(rows).flatten(1).shape
            self._record_prompt(tokens, inputs.get("attention_mask"))
        sums = _cache_sums(kwargs, self._batch)
        self._is_reordered = not (sums is None or self._sums is None or sums.equal(self._sums))
        for pixels, grid in _GRID_OF.items():
            if pixels in inputs:
                self._dump.add(pixels, inputs[pixels])
            # generate() repeats the prompt's grids, without their pixels, at every step.
            if grid in inputs and (pixels in inputs or grid not in self._dump):
                self._dump.add(grid, inputs[grid])

        # generate() asks for the last row only, but a dump has one row for each token.
        keep = kwargs.get("logits_to_keep")
        self._logits_to_keep = keep if isinstance(keep, int) else 0
        return args, (kwargs | {"logits_to_keep": 0} if self._logits_to_keep else kwargs)

    def _record_for_each_row(self, name: str, values: Tensor | None) -> None:
        """Values that only some calls have would be read as those of the wrong rows."""
        if values is None:
            self._dump.discard(name)
        elif name in self._dump or not self._rows:
            self._dump.append(name, values.to("cpu", torch.int64, copy=True).contiguous())

    def _record_prompt(self, tokens: Tensor | None, mask: Tensor | None) -> None:
        dump = self._dump
        if self._rows:
            dump.metadata.setdefault("prefill_rows", str(self._rows))
        self._record_for_each_row("tokens", tokens)
        if mask is not None and mask.ndim <= 2:
            if self._rows and "attention_mask" not in dump:
                dump.add("attention_mask", torch.ones(self._rows, dtype=torch.int64))
            # While decoding, the mask also covers the cached tokens.
            own = torch.atleast_2d(mask)[:, -self._length :].long()
            dump.add("attention_mask", own.expand(self._batch, -1) if len(own) == 1 else own)
        elif "attention_mask" in dump:
            dump.add("attention_mask", torch.ones(self._batch, self._length, dtype=torch.int64))

    def _see_positions(self, module: nn.Module, args: _Args, kwargs: _Kwargs) -> None:
        if self._used_positions is None:
            tensors = named_tensors(module, args, kwargs).values()
            self._used_positions = next((x.clone() for x in tensors if _is_integer(x)), None)

    def _positions(self) -> Tensor | None:
        """The call's, as [rows], or [3, rows] for M-RoPE."""
        used = self._used_positions
        if (positions := self._given_positions if used is None else used) is None:
            return None
        if positions.ndim == 3:
            # A fourth axis in front is the plain text position, which the rotation ignores.
            positions = positions[-3:].expand(-1, self._batch, -1).flatten(1)
        elif positions.ndim < 2 or positions.shape[0] in (1, self._batch):
            positions = positions.expand(self._batch, -1).flatten()
        return positions

    def _finish_rows(self) -> None:
        positions, rows = self._positions(), self._batch * self._length
        if rows or positions is not None:
            self._record_for_each_row("position_ids", positions)
        if rows:
            # Where every entry has a position 0, the call starts new prompts.
            is_new = False
            if positions is not None and positions.shape[-1] == rows:
                starts = (positions == 0).reshape(-1, self._batch, self._length).all(0)
                is_new = bool(starts.any(1).all())
            self._dump.entries.add_call(
                self._batch, self._length, is_new=is_new, is_reordered=self._is_reordered
            )
        self._rows += rows

    def _record_activation(self, name: str, _module: nn.Module, _args: _Args, output: Any) -> None:
        tensor = first_tensor(output)
        if tensor is not None and tensor.is_floating_point():
            self._dump.add(name, tensor)

    def _after_call(self, _model: nn.Module, _args: _Args, output: Any) -> Any:
        self._finish_rows()
        fields = output if isinstance(output, Mapping) else {}
        self._sums = _cache_sums(fields, self._batch)
        logits = fields.get("logits", getattr(output, "logits", None))
        if logits is None and "last_hidden_state" in fields:
            self._dump.add("hidden_states", fields["last_hidden_state"])
            return output
        if (logits := first_tensor(output) if logits is None else logits) is None:
            return output
        self._dump.add("logits", logits)
        return self._with_requested_rows(output, logits) if self._logits_to_keep else output

    def _with_requested_rows(self, output: Any, logits: Tensor) -> Any:
        """Give the caller the output that it would have had without the capture."""
        kept = logits[..., -self._logits_to_keep :, :]
        if isinstance(output, dict):
            output["logits"] = kept
        elif type(output) is tuple:
            return tuple(kept if item is logits else item for item in output)
        return kept if output is logits else output
