"""Loads a Hugging Face model with all of its weights."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from ._errors import Error
from ._port_weights import merged_weights
from ._rounding import mark_k_quants


def _prepare_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        if (device.index or 0) >= torch.cuda.device_count():
            raise Error(f"--device {name}: PyTorch finds no such GPU")
        # By default convolutions, the patch embedding among them, round float32 to 10 bits.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_tf32 = False
    return device


def _model_class(config: Any) -> Any:
    remote_classes = getattr(config, "auto_map", None) or {}
    if (
        type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        or "AutoModelForImageTextToText" in remote_classes
    ):
        return transformers.AutoModelForImageTextToText
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or remote_classes:
        return transformers.AutoModelForCausalLM
    raise Error(f"a {config.model_type} model is neither a causal text nor an image-text model")


def model_without_weights(source: str, **origin: Any) -> Any:
    config = transformers.AutoConfig.from_pretrained(source, **origin)
    with torch.device("meta"):
        return _model_class(config).from_config(
            config, trust_remote_code=origin.get("trust_remote_code")
        )


def load_model(
    source: str,
    dtype: str,
    attention: str | None,
    device: str,
    weights: Sequence[str] = (),
    **origin: Any,
) -> Any:
    """`origin` may have the revision, and trust_remote_code. With a port's `weights`, `source` must
    be a folder."""
    place = _prepare_device(device)
    config = transformers.AutoConfig.from_pretrained(source, **origin)
    # The fused kernels leave Gemma 2's soft cap out, without a word.
    if attention is None and getattr(config.get_text_config(), "attn_logit_softcapping", None):
        attention = "eager"
    # The dtype goes to the loader, because model.to(dtype) rounds the rotary frequencies.
    settings = {
        "dtype": dtype if dtype == "auto" else getattr(torch, dtype),
        "attn_implementation": attention,
        "output_loading_info": True,
    }
    if weights:
        # The loader alone knows how a checkpoint's names and shapes map to the model's.
        concrete = type(model_without_weights(source, **origin))
        state, k_quants = merged_weights(source, weights)
        model, loading = concrete.from_pretrained(None, config=config, state_dict=state, **settings)
        mark_k_quants(model, [state[name] for name in k_quants])
    else:
        model, loading = _model_class(config).from_pretrained(source, **settings, **origin)
    if missing := sorted(loading["missing_keys"]):
        raise Error(f"{source} lacks {len(missing)} of the model's weights, such as {missing[0]}")
    return model.to(place).eval()
