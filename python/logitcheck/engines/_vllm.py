"""vLLM in this process, with every row's logits and its layers."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any
from unittest import mock

import numpy as np

from .._capture import Capture, capture
from .._errors import Error
from .._native import RESERVED_NAMES
from ._engine import Engine, Prompt, Settings, in_vision_tower
from ._imports import need

_SPARE_TOKENS = 64  # Its pictures may take more than the reference's.
_MEDIA = ("pixel_values", "image_grid_thw")


def _activation_type(config: Any) -> str | None:
    text = json.dumps(getattr(config, "quantization_config", None), default=str).lower()
    kinds = {"nvfp4": "nvfp4", "fp8|float-quantized": "fp8", "int-quantized": "int8"}
    return next((kind for pattern, kind in kinds.items() if re.search(pattern, text)), None)


def _under_reference_names(dump: Capture, prompt: Prompt) -> dict[str, Any]:
    """vLLM keeps Hugging Face's names within a tower, but not the path to it."""
    renamed: dict[str, Any] = {k: v for k, v in dump.metadata.items() if k == "prefill_rows"}
    for name, array in dump.items():
        ending = re.search(r"(\w+\.\d+(\..+)?|[^.]+)$", name)
        module = ending and prompt.module(in_vision_tower(name), re.escape(ending[0]))
        if name in RESERVED_NAMES:
            renamed[name] = array
        elif module and not (prompt.images and module.endswith("embed_tokens")):
            renamed[module] = array  # Its placeholders' embeddings would be others, and unused.
    return renamed


class Vllm(Engine):
    name = "vllm"
    decodes = True

    @staticmethod
    def weights(argument: str) -> list[str]:
        if argument and not os.path.isdir(argument):
            raise Error(f"vllm:{argument}: no such folder")
        return [argument] if argument else []

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"  # Hooks need the model in this process.
        os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
        os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")
        self._vllm = need("vllm", "vllm")
        self._llm = self._vllm.LLM(
            settings.argument or settings.model,
            dtype=settings.precision or "auto",
            enforce_eager=True,
            enable_prefix_caching=False,
            max_model_len=settings.longest + _SPARE_TOKENS,
            max_num_seqs=4,
            max_logprobs=-1,
            mm_processor_cache_gb=0,
            skip_mm_profiling=True,
            trust_remote_code=settings.trust_remote_code,
        )
        (self._model,) = self._llm.apply_model(lambda model: model)
        config = self._llm.llm_engine.model_config
        self.version = self._vllm.__version__
        self.precision = str(config.dtype).removeprefix("torch.")
        self.activation_type = _activation_type(config.hf_config)
        self.takes_images = config.is_multimodal_model
        self.untested = ["CUDA graphs, compiled kernels and prefix caching, which are off"]
        self._picture_count = 0

    @staticmethod
    def _force(tokens: Iterator[int], compute: Callable[..., Any], *args: Any) -> Any:
        logits = compute(*args)
        forced = logits.new_full(logits.shape, -1e4)
        forced[:, next(tokens, 0)] = 0
        return forced

    @staticmethod
    def _see_media(dump: Capture, embed: Callable[..., Any], **inputs: Any) -> Any:
        for name in inputs.keys() & _MEDIA:
            dump.add(name, inputs[name])
        return embed(**inputs)

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        if not prompt.images:
            return {"prompt_token_ids": prompt.tokens[: prompt.prefill].tolist()}
        # vLLM expands the placeholders itself. A fresh id keeps its encoder's cache out.
        text = prompt.metadata["formatted_prompt"]
        open_image = need("PIL.Image", "pillow").open
        first, self._picture_count = self._picture_count, self._picture_count + len(prompt.images)
        return {
            "prompt_token_ids": self._llm.get_tokenizer().encode(text, add_special_tokens=False),
            "multi_modal_data": {"image": [open_image(path) for path in prompt.images]},
            "multi_modal_uuids": {"image": [*map(str, range(first, self._picture_count))]},
        }

    def run(self, prompt: Prompt) -> Mapping[str, Any]:
        model, decoded = self._model, prompt.tokens[prompt.prefill :].tolist()
        sampling = self._vllm.SamplingParams(
            max_tokens=len(decoded) + 1, temperature=0, ignore_eos=True, detokenize=False
        )
        with capture(model, modules=bool(prompt.modules)) as dump, ExitStack() as patches:
            changes = {"compute_logits": partial(self._force, iter(decoded))}
            if prompt.images:
                changes["embed_multimodal"] = partial(self._see_media, dump)
            for name, change in changes.items():
                wrapped = partial(change, getattr(model, name))
                patches.enter_context(mock.patch.object(model, name, wrapped))
            self._llm.generate(self._request(prompt), sampling, use_tqdm=False)
        return _under_reference_names(dump, prompt)

    def run_batch(self, prompts: Sequence[Prompt]) -> Any:
        """Hooks cannot tell a batch's requests apart, so it is asked for every log-probability."""
        sampling = self._vllm.SamplingParams(max_tokens=1, prompt_logprobs=-1, detokenize=False)
        dumps = []
        for output in self._llm.generate([*map(self._request, prompts)], sampling, use_tqdm=False):
            rows = list(output.prompt_logprobs)[1:]
            values = [[entry.logprob for entry in row.values()] for row in rows]
            ids = np.array([list(row) for row in rows])
            dumps.append({"top_ids": ids, "top_logprobs": np.array(values)})
        return dumps
