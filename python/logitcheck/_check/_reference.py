"""The reference's runs as files, which are kept by all that went into them."""

from __future__ import annotations

import hashlib
import io
import os
import re
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stderr, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers

from .. import _native, remote
from .._dump import save_cases
from .._errors import Error
from .._preprocess import positions
from .._torch_loading import load_model, model_without_weights
from .._torch_modules import activation_modules, facts
from ..golden._generate import run
from ..golden._inputs import Inputs
from ..golden._options import Options
from ..reference._precision import ComputingIn

_CACHE_BYTES = 10 << 30


def _stamps(path: str) -> list[tuple[str, int, int]]:
    """A hub's files resolve to their hashes, so this holds the revision too."""
    files = sorted(Path(path).iterdir()) if os.path.isdir(path) else [Path(path)]
    if not os.path.isdir(path):  # The other shards of a GGUF have the same stem.
        stem = re.sub(r"\d{5}-of-\d{5}\.gguf$", "", files[0].name)
        files = sorted(x for x in files[0].parent.iterdir() if x.name.startswith(stem))
    found = ((x.resolve(), x.stat()) for x in files if x.is_file())
    return [(str(name), status.st_size, status.st_ctime_ns) for name, status in found]


class Reference:
    def __init__(
        self, folder: str, device: str, store: str | None, settings: dict[str, Any]
    ) -> None:
        """Its files go to `store`, or else to the cache."""
        transformers.utils.logging.set_verbosity_error()
        if not sys.stderr.isatty():
            transformers.utils.logging.disable_progress_bar()
        if settings.get("threads"):
            torch.set_num_threads(settings["threads"])
        trust = settings.get("trust_remote_code", False)
        self.options = Options(folder, device=device, trust_remote_code=trust)
        self.outline = model_without_weights(folder, trust_remote_code=trust)
        self.modules = list(activation_modules(self.outline, True))
        self._store = Path(store) if store else remote.cache_folder() / "references"
        self._store.mkdir(exist_ok=True)
        self._loaded: tuple[Sequence[str], Any] | None = None

    def model(self, weights: Sequence[str]) -> Any:
        """Only one is in memory at a time."""
        if self._loaded is None or self._loaded[0] != weights:
            self._loaded, options = None, self.options
            trust = {"trust_remote_code": options.trust_remote_code}
            # Its note on weights that the files lack says what the report does better.
            with redirect_stderr(io.StringIO()) if weights else nullcontext():
                model = load_model(
                    options.model_id, "float32", None, options.device, weights, **trust
                )
            self._loaded = (weights, model)
        return self._loaded[1]

    def save_inputs(self, cases: Sequence[Inputs], path: str) -> str:
        """What an engine needs of a golden, without running the model."""
        known = facts(self.outline) | {
            "order": ",".join(self.modules),
            "vocab_size": str(self.outline.config.get_text_config().vocab_size),
        }
        dumps = []
        for tensors, metadata in cases:
            others = {name: x for name, x in tensors.items() if name != "input_ids"}
            if "image_grid_thw" in tensors:
                with suppress(Error):  # An engine that needs them says so.
                    grids, model = tensors["image_grid_thw"], self.options.model_id
                    found = positions(tensors["input_ids"][0], grids, model=model)
                    others["position_ids"] = found["position_ids"]
            dumps.append((others | {"tokens": tensors["input_ids"][0]}, metadata | known))
        save_cases(path, dumps)
        return path

    def _key(self, cases: Sequence[Inputs], weights: Sequence[str], options: Options) -> str:
        versions = (_native.library.lc_version(), torch.__version__, transformers.__version__)
        sources = [_stamps(path) for path in (options.model_id, *weights)]
        digest = hashlib.sha256(repr((versions, sources, options)).encode())
        for tensors, metadata in cases:
            digest.update(repr([x for x in metadata.items() if x[0] != "image_path"]).encode())
            for name, tensor in sorted(tensors.items()):
                digest.update(repr((name, tensor.shape, tensor.dtype)).encode())
                digest.update(tensor.contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()[:32]

    def _run(self, model: Any, inputs: Inputs, options: Options) -> tuple[Any, dict[str, str]]:
        dtype = getattr(torch, options.dtype)
        tensors = {
            k: x.to(dtype) if x.is_floating_point() else x for k, x in inputs.tensors.items()
        }
        with nullcontext() if dtype == torch.float32 else ComputingIn(dtype):
            case = run(model, Inputs(tensors, inputs.metadata), options, None)
        types = {"dtype": options.dtype, "activation_type": options.activation_type}
        return case.tensors, case.metadata | {key: text for key, text in types.items() if text}

    def dump(
        self,
        cases: Sequence[Inputs],
        weights: Sequence[str],
        modules: str | bool = False,
        dtype: str = "float32",
        activation_type: str | None = None,
    ) -> str:
        """Decoded tokens are part of one prefill: a right cache changes nothing."""
        options = replace(
            self.options, modules=modules, dtype=dtype, activation_type=activation_type
        )
        path = self._store / f"{self._key(cases, weights, options)}.safetensors"
        if path.exists():
            path.touch()
            return str(path)
        model = self.model(weights)
        runs = [self._run(model, inputs, options) for inputs in cases]
        # Engines that compute in float16 keep their residuals wider, and so do not overflow.
        if dtype == "float16" and not all(x["logits"].isfinite().all() for x, _ in runs):
            runs = [self._run(model, x, replace(options, dtype="bfloat16")) for x in cases]
        save_cases(path, runs)
        return str(path)

    def trim_cache(self) -> None:
        """Drops the files that were used longest ago."""
        with suppress(FileNotFoundError):  # Another check is doing the same.
            files = [(path.stat(), path) for path in self._store.glob("*.safetensors")]
            total = 0
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                total += status.st_size
                if total > _CACHE_BYTES:
                    path.unlink()
