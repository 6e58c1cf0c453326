"""Recognises the parts that Hugging Face's models have in common."""

from __future__ import annotations

import re
from typing import Any

from torch import nn

_VISION = re.compile(r"visual|vision|connector|multi_modal_projector", re.IGNORECASE)


def tower_of(path: str) -> str:
    return "vision" if _VISION.search(path) else "text"


def _has_class(module: nn.Module, pattern: str) -> bool:
    return re.search(pattern, type(module).__name__) is not None


def is_attention(module: nn.Module) -> bool:
    """The innermost one: some models wrap theirs in another."""
    return _has_class(module, "Attention") and not any(map(is_attention, module.children()))


def is_mlp(module: nn.Module) -> bool:
    return _has_class(module, "MLP|Mlp|Moe|MoE|FeedForward")


def is_layer(module: nn.Module) -> bool:
    """One attention, and what follows it."""
    has_attention = any(_has_class(child, "Attention") for child in module.children())
    return has_attention and _has_class(module, "Layer|Block")


def part_of(path: str, module: nn.Module) -> str:
    """What a report calls it, in "every text layer's attention"."""
    if is_layer(module):
        return "output"
    if is_attention(module):
        return "attention"
    return "MLP" if is_mlp(module) else path.rpartition(".")[2]


def vision_tower(model: nn.Module) -> nn.Module | None:
    """The outermost module of that tower which holds layers."""
    for path, module in model.named_modules():
        if tower_of(path) == "vision" and any(map(is_layer, module.modules())):
            return module
    return None


def token_id(model: Any, kind: str) -> int | None:
    """Of the placeholder for an "image" or a "video"."""
    values = (getattr(model.config, f"{kind}_token_{end}", None) for end in ("id", "index"))
    return next((value for value in values if isinstance(value, int)), None)
