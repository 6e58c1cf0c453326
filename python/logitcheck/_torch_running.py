"""Runs a Hugging Face model on one prompt."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import signature
from typing import Any

import torch

from ._errors import Error


def forget_last_prompt(model: Any) -> None:
    """Qwen's models keep an image's position offset, and would decode a text prompt with it."""
    for module in model.modules():
        if getattr(module, "rope_deltas", None) is not None:
            module.rope_deltas = None


def prefill_and_decode(
    model: Any, tensors: dict[str, Any], steps: int, followed: Sequence[int] | None, use_cache: bool
) -> None:
    """It decodes the last tokens of `followed`, or else the likeliest."""
    inputs = {name: tensor.to(model.device) for name, tensor in tensors.items()}
    output = model(**inputs, use_cache=use_cache)
    rows = tensors["input_ids"].numel() + steps
    # Without it, Qwen's models in transformers 4 put every decoded token at position 0.
    needs_position = "cache_position" in signature(model.forward).parameters
    for step in range(-steps, 0):
        cache = getattr(output, "past_key_values", None)
        if cache is None:
            raise Error("this model returns no KV cache to decode with")
        token = output.logits[:, -1:].argmax(-1)
        if followed is not None:
            token = token.new_full((1, 1), int(followed[step]))
        place = {"cache_position": token.new_tensor([rows + step])} if needs_position else {}
        output = model(input_ids=token, past_key_values=cache, use_cache=True, **place)


def extended(tensors: dict[str, Any], decoded: list[int]) -> dict[str, Any]:
    """The inputs of one prefill that holds the decoded tokens too."""
    ids = tensors["input_ids"]
    longer = tensors | {"input_ids": torch.cat([ids, ids.new_tensor([decoded])], 1)}
    for name, tensor in tensors.items():
        if name.endswith("token_type_ids"):
            longer[name] = torch.nn.functional.pad(tensor, (0, len(decoded)))  # 0 is text.
        elif name.endswith("attention_mask") and tensor.shape[:2] == ids.shape:
            longer[name] = torch.cat([tensor, *[tensor[:, -1:]] * len(decoded)], 1)
    return longer
