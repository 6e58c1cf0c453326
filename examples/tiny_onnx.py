"""Exports a model's text path to ONNX, for any batch and length.

python tiny_onnx.py FOLDER MODEL.onnx
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import torch
import transformers


class _Logits(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Any, attention_mask: Any, position_ids: Any) -> Any:
        return self.model(input_ids, attention_mask, position_ids, use_cache=False).logits


def export(folder: Path, path: Path) -> Path:
    config = transformers.AutoConfig.from_pretrained(folder)
    has_vision = hasattr(config, "vision_config")
    loader: Any = (
        transformers.AutoModelForImageTextToText
        if has_vision
        else transformers.AutoModelForCausalLM
    )
    model = loader.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    tokens = torch.arange(10).view(2, 5)
    sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    torch.onnx.export(
        _Logits(model).eval(),
        (tokens, torch.ones_like(tokens), tokens % 5),
        path,
        output_names=["logits"],
        dynamic_shapes=[sizes] * 3,
        dynamo=True,
        verbose=False,
    )
    return path


if __name__ == "__main__":
    export(*map(Path, sys.argv[1:]))
