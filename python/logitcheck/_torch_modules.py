"""Finds the modules of a PyTorch model that are worth recording."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor, nn

from ._errors import Error

_STACKS = (nn.ModuleList, nn.Sequential)
_POSITION_TABLES = ("wpe", "position_embeddings", "pos_emb")


def named_tensors(
    module: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Tensor]:
    names = inspect.signature(module.forward).parameters
    arguments = dict(zip(names, args, strict=False)) | kwargs
    return {name: value for name, value in arguments.items() if isinstance(value, Tensor)}


def first_tensor(output: object) -> Tensor | None:
    if isinstance(output, Mapping):
        output = list(output.values())
    if isinstance(output, (tuple, list)):
        # A scalar in front is the loss.
        return next((x for x in output if isinstance(x, Tensor) and x.ndim > 0), None)
    return output if isinstance(output, Tensor) else None


def output_head(model: nn.Module) -> nn.Module | None:
    """The projection onto the vocabulary, if the model names it as Hugging Face's do."""
    getter = getattr(model, "get_output_embeddings", None)
    head = getter() if callable(getter) else getattr(model, "lm_head", None)
    return head if isinstance(head, nn.Module) else None


def _is_rotary(module: nn.Module) -> bool:
    return re.search("rotary|rope(?!r)", type(module).__name__, re.IGNORECASE) is not None


def _blocks_and_sub_blocks(module: nn.Module) -> Iterator[nn.Module]:
    """Yield the members of each stack, their children, and what lies beside the stacks."""
    for child in module.children():
        if isinstance(module, _STACKS):
            yield child
            for part in child.children():
                yield from part.children() if isinstance(part, nn.ModuleList) else [part]
        elif any(isinstance(inner, _STACKS) for inner in child.modules()):
            yield from _blocks_and_sub_blocks(child)
        else:
            yield child


def activation_modules(model: nn.Module, choice: str | bool) -> dict[str, nn.Module]:
    """Map module paths to modules; `choice` is capture's `modules`."""
    named = {path: module for path, module in model.named_modules() if path}
    if isinstance(choice, str):
        matches = {path: module for path, module in named.items() if re.fullmatch(choice, path)}
        if not matches:
            raise Error(f"no module path matches '{choice}'")
        return matches
    if not choice:
        return {}
    wanted = set(_blocks_and_sub_blocks(model)) - {output_head(model)}
    return {
        path: module
        for path, module in named.items()
        if module in wanted
        and not _is_rotary(module)
        and not isinstance(module, (nn.Dropout, nn.Identity))
    }


def position_consumers(model: nn.Module) -> Iterator[nn.Module]:
    """Yield the modules that turn the text stream's position ids into embeddings."""
    for path, module in model.named_modules():
        if re.search("visual|vision|audio", f"{path} {type(module).__name__}", re.IGNORECASE):
            continue
        is_table = isinstance(module, nn.Embedding) and path.endswith(_POSITION_TABLES)
        if is_table or _is_rotary(module):
            yield module


def _vision_ids_in(config: object) -> str | None:
    def find(*names: str) -> int | None:
        values = (getattr(config, f"{n}_token_{s}", None) for n in names for s in ("id", "index"))
        return next((value for value in values if isinstance(value, int)), None)

    image = find("image")
    if image is None:
        parts = (getattr(config, name, None) for name in getattr(config, "sub_configs", ()))
        return next(filter(None, map(_vision_ids_in, parts)), None)
    ids = (find("vision_start", "boi"), find("vision_end", "eoi"), image, find("video"))
    return ",".join(str(image if value is None else value) for value in ids)


def vision_token_ids(model: nn.Module) -> str | None:
    """Start, end, image and video ids. The image id stands in for any that the model lacks."""
    return _vision_ids_in(getattr(model, "config", None))


def expert_count(model: nn.Module) -> int | None:
    """How many experts a layer chooses among; None for a dense model."""
    names = ("num_experts", "num_local_experts", "n_routed_experts")
    for module in model.modules():
        stack = getattr(module, "experts", None)
        counts = [getattr(module, name, None) for name in names]
        counts.append(len(stack) if isinstance(stack, (nn.ModuleList, nn.ModuleDict)) else None)
        if count := next((n for n in counts if isinstance(n, int) and n > 1), None):
            return count
    return None


def attention_window(model: nn.Module) -> int | None:
    """The width of the text model's sliding window or attention chunks, if any layer has one."""
    config = getattr(model, "config", None)
    getter = getattr(config, "get_text_config", None)
    config = getter() if callable(getter) else config
    if getattr(config, "use_sliding_window", None) is False:
        return None
    widths = (getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size"))
    return next((width for width in widths if isinstance(width, int) and width > 0), None)


def facts(model: nn.Module) -> dict[str, str]:
    """The metadata that tells a comparison how to judge this model's rows."""
    # Only eager attention computes anything of its own, such as Gemma 2's soft cap.
    kernel = getattr(getattr(model, "config", None), "_attn_implementation", None)
    found = {
        "vision_token_ids": vision_token_ids(model),
        "attn_implementation": kernel if kernel == "eager" else None,
        "experts": expert_count(model),
        "attention_window": attention_window(model),
    }
    return {key: str(value) for key, value in found.items() if value}
