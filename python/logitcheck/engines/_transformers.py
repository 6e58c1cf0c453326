"""Hugging Face's own model in another type: the control, which has to pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._capture import capture
from .._errors import Error
from ._engine import Engine, Prompt, Settings, left_padded
from ._imports import need

_DTYPES = {"f32": "float32", "bf16": "bfloat16", "f16": "float16"}


class Transformers(Engine):
    name = "transformers"
    preprocesses, decodes = False, True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.version = need("transformers", "transformers").__version__
        self._torch = need("torch", "torch")
        from .._torch_loading import load_model

        dtype = settings.argument.lower() or settings.precision or "bfloat16"
        self.precision = _DTYPES.get(dtype, dtype)
        if self.precision not in _DTYPES.values():
            raise Error(f"transformers:{dtype}: the type must be float32, bfloat16 or float16")
        if settings.threads:
            self._torch.set_num_threads(settings.threads)
        trust = settings.trust_remote_code
        self._model = load_model(
            settings.model, self.precision, None, "auto", trust_remote_code=trust
        )

    def run(self, prompt: Prompt) -> Mapping[str, Any]:
        from .._torch_running import forget_last_prompt, prefill_and_decode

        tensors = {"input_ids": self._torch.tensor(prompt.tokens[None, : prompt.prefill])}
        for name, array in prompt.inputs.items():
            if name.endswith("token_type_ids"):
                tensors[name] = self._torch.tensor(array.reshape(1, -1)[:, : prompt.prefill])
            elif name not in ("attention_mask", "position_ids"):
                tensors[name] = self._torch.tensor(array)
        steps = len(prompt.tokens) - prompt.prefill
        forget_last_prompt(self._model)
        with self._torch.no_grad(), capture(self._model, modules=bool(prompt.modules)) as dump:
            prefill_and_decode(self._model, tensors, steps, prompt.tokens.tolist(), bool(steps))
        return dump

    def run_batch(self, prompts: Sequence[Prompt]) -> Any:
        tokens, mask, positions = (
            self._torch.tensor(array, device=self._model.device) for array in left_padded(prompts)
        )
        with self._torch.no_grad(), capture(self._model, modules=bool(prompts[0].modules)) as dump:
            self._model(input_ids=tokens, attention_mask=mask, position_ids=positions)
        return dump
