"""Loads the reference model, and refuses one that is not what was asked for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import PIL
import torch
import transformers

from .._errors import Error
from .._torch_loading import load_model
from ._options import Options


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def loaded_dtype(model: torch.nn.Module) -> str:
    """That of most weights; some models keep norms or routers wider on purpose."""
    sizes: Counter[str] = Counter()
    for parameter in model.parameters():
        sizes[dtype_name(parameter.dtype)] += parameter.numel()
    return sizes.most_common(1)[0][0]


def check_precision(model: torch.nn.Module, dtype: str) -> None:
    if dtype not in ("auto", loaded := loaded_dtype(model)):
        raise Error(f"the model was loaded in {loaded}, not in {dtype}")
    for name, buffer in model.named_buffers():
        if name.endswith("inv_freq") and buffer.element_size() < 4:
            raise Error(f"loading rounded {name} to {dtype_name(buffer.dtype)}; use float32")


def load(source: str, options: Options, weights: Sequence[str] = ()) -> Any:
    if options.threads:
        torch.set_num_threads(options.threads)
    model = load_model(
        source,
        options.dtype,
        options.attn_implementation,
        options.device,
        weights,
        revision=None if options.hf_model_path else options.revision,
        trust_remote_code=options.trust_remote_code,
    )
    check_precision(model, options.dtype)
    return model


def _revision(model: Any, source: str) -> str:
    if commit := getattr(model.config, "_commit_hash", None):
        return str(commit)
    folder = Path(source).resolve()
    return folder.name if folder.parent.name == "snapshots" else "local"


def provenance(model: Any, source: str, options: Options) -> dict[str, str]:
    extras = {
        "weights": ",".join(options.weights),
        "activation_type": options.activation_type,
        "cache_type": options.cache_type,
    }
    return {key: text for key, text in extras.items() if text} | {
        "model": options.model_id,
        "model_revision": _revision(model, source),
        "dtype": options.dtype,
        "attn_implementation": str(model.config._attn_implementation),
        "transformers_version": transformers.__version__,
        "torch_version": str(torch.__version__),
        "pillow_version": PIL.__version__,
    }
