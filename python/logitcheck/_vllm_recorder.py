"""The hooks that record one request to a vLLM model. They need PyTorch, and not our library.

Such a model differs from Hugging Face's in every way that a dump cares about. It is given no
tokens when the prompt has a picture, it returns hidden states, and its layers return two halves
that the next norm adds up.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from ._errors import Error
from ._torch_modules import activation_modules, facts, first_tensor, named_tensors

_EMBEDDERS = ("embed_input_ids", "get_input_embeddings")  # the second in older versions


def _parameters(module: nn.Module) -> set[str]:
    return set(inspect.signature(module.forward).parameters)


def is_vllm_model(model: nn.Module) -> bool:
    return hasattr(model, "compute_logits") and "positions" in _parameters(model)


class VllmRecorder:
    """Gives `add` each call's rows, and fills `metadata`."""

    def __init__(
        self, model: Any, add: Callable[[str, Tensor], None], metadata: dict[str, str]
    ) -> None:
        self._model, self._add, self._metadata = model, add, metadata
        self._compute_logits = model.compute_logits
        self._rows = self._length = 0
        self._embedded: Tensor | None = None  # the tokens that the runner last had embedded
        self._fault: str | None = None

    @contextmanager
    def attached(self, modules: str | bool) -> Iterator[None]:
        """Raises at the end of the block, since an error in a hook would stop the engine."""
        model = self._model
        self._metadata.update(facts(model))
        with ExitStack() as hooks:
            keep = hooks.enter_context
            keep(model.register_forward_pre_hook(self._before_call, with_kwargs=True))
            keep(model.register_forward_hook(self._after_call))
            if name := next((name for name in _EMBEDDERS if hasattr(model, name)), None):
                keep(mock.patch.object(model, name, partial(self._embed, getattr(model, name))))
            for path, module in activation_modules(model, modules).items():
                if not path.endswith(("lm_head", "logits_processor")):
                    keep(module.register_forward_hook(partial(self._record_activation, path)))
            yield
        if self._fault:
            raise Error(f"vLLM's model cannot be captured: {self._fault}")

    def _embed(
        self, embed: Callable[..., Tensor], input_ids: Tensor, *args: Any, **kwargs: Any
    ) -> Tensor:
        self._embedded = input_ids.clone()
        return embed(input_ids, *args, **kwargs)

    def _continues_the_request(self, positions: Tensor) -> bool:
        if positions.ndim == 1:
            return list(positions.tolist()) == list(range(self._rows, self._rows + self._length))
        starts = (positions == 0).all(0).nonzero().flatten().tolist()  # of M-RoPE's three axes
        return list(starts) == ([] if self._rows else [0])

    def _before_call(self, model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        inputs = named_tensors(model, args, kwargs)
        tokens, positions = inputs.get("input_ids", self._embedded), inputs["positions"]
        self._embedded, self._length = None, positions.shape[-1]
        if tokens is None or len(tokens) != self._length:
            self._fault = "it was called with embeddings whose tokens are not known"
        elif not self._continues_the_request(positions):
            self._fault = (
                "its rows are not those of one whole request. Send one prompt, with "
                "enforce_eager=True and enable_prefix_caching=False"
            )
        elif not self._fault:
            if self._rows:
                self._metadata.setdefault("prefill_rows", str(self._rows))
            self._add("tokens", tokens.long())
            self._add("position_ids", positions.long())
        self._rows += self._length

    def _record_activation(self, name: str, module: nn.Module, _args: Any, output: Any) -> None:
        tensor = first_tensor(output)
        is_pair = isinstance(output, tuple) and len(output) == 2 and isinstance(output[1], Tensor)
        # A norm returns such a pair too, but its first half is already the whole output.
        if is_pair and {"positions", "residual"} <= _parameters(module):
            tensor = output[0] + output[1]
        if tensor is not None and tensor.is_floating_point() and not self._fault:
            self._add(name, tensor)

    def _after_call(self, _model: nn.Module, _args: Any, hidden: Any) -> None:
        if self._fault:
            return
        is_whole = isinstance(hidden, Tensor) and len(hidden) == self._length
        with torch.no_grad():
            logits = self._compute_logits(hidden) if is_whole else None
        if logits is None:
            self._fault = "this rank has no logits, as under pipeline parallelism or speculation"
        else:
            self._add("logits", logits)
