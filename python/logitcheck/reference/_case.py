"""One prompt, as the library sends it, and the model's inputs for it."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .._errors import Error
from .._torch_modules import position_consumers
from ._parts import token_id

_PIXELS = ("pixel_values", "pixel_values_videos")


def input_names(model: Any) -> list[str]:
    return list(inspect.signature(model.forward).parameters)


def has_mrope(module: torch.nn.Module) -> bool:
    config = getattr(module, "config", None)
    settings = getattr(config, "rope_parameters", None) or {}
    return hasattr(module, "mrope_section") or "mrope_section" in settings


@dataclass
class Case:
    steps: list[str]  # module paths, "hidden_states" or "logits"
    logit_rows: list[int]
    padding: int
    prefill: int
    activation_type: str | None  # what runs for the noise round the inputs of products to
    # The port's hold only what it dumped itself.
    sides: dict[str, dict[str, Tensor]] = field(default_factory=lambda: {"golden": {}, "port": {}})

    @property
    def port_has_pixels(self) -> bool:
        return any(name in self.sides["port"] for name in _PIXELS)

    def inputs(self, model: Any, side: str, dtype: torch.dtype) -> dict[str, Tensor]:
        given = self.sides["golden"] | self.sides[side]
        tokens = given["input_ids"] = given.pop("tokens")[None]
        self._check(model, given)
        # Without a mask, Hugging Face takes a jump in the positions for a new prompt.
        mask = given["attention_mask"] = (torch.arange(tokens.shape[1]) >= self.padding).long()[
            None
        ]
        if (positions := given.get("position_ids")) is not None:
            is_3d = any(map(has_mrope, position_consumers(model)))
            given["position_ids"] = positions[:, None] if is_3d else positions[:1]
        elif self.padding and not any(map(has_mrope, position_consumers(model))):
            given["position_ids"] = (mask.cumsum(1) - 1).clamp(min=0)
        if any(name in given for name in _PIXELS):
            image, video = (token_id(model, kind) for kind in ("image", "video"))
            kinds = torch.zeros_like(tokens)
            for number, placeholder in ((2, video), (1, image)):
                kinds[tokens == (-1 if placeholder is None else placeholder)] = number
            given["token_type_ids"] = given["mm_token_type_ids"] = kinds
        names = input_names(model)
        return {
            name: x.to(model.device, dtype if name in _PIXELS else x.dtype, copy=True)
            for name, x in given.items()
            if name in names
        }

    def _check(self, model: Any, given: dict[str, Tensor]) -> None:
        tokens, size = given["input_ids"], len(model.get_input_embeddings().weight)
        has_pixels = any(name in given for name in _PIXELS)
        # Some models give their placeholders an id past the table.
        if int(tokens.max()) >= size and not has_pixels:
            raise Error(f"the golden has token {int(tokens.max())}, and the model only {size}")
        if has_pixels and not set(_PIXELS) & set(input_names(model)):
            raise Error("the golden has pixels, and the model takes none")
        if not has_pixels and token_id(model, "image") in tokens[0].tolist():
            raise Error("the golden's prompt has an image, but its dump has no pixel_values")
