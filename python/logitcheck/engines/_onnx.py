"""An ONNX export in ONNX Runtime, on TensorRT or CUDA where those providers exist."""

from __future__ import annotations

import ast
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import Error
from ._engine import Engine, Prompt, Settings, Unsupported, left_padded
from ._imports import need

_PROVIDERS = ("TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider")
_PAST = "past_key_values"
_FLOAT16, _BFLOAT16 = 10, 16  # of TensorProto.DataType
_Arrays = dict[str, NDArray[Any]]


def _scopes(node: Any) -> list[str]:
    """The paths of the modules that a node ran in."""
    for entry in node.metadata_props:
        if entry.key == "pkg.torch.onnx.name_scopes":
            with suppress(ValueError, SyntaxError):
                return [*ast.literal_eval(entry.value)[:-1]]
    # The TorchScript exporter: /model/layers.0/mlp/Mul
    return [*accumulate(node.name.split("/")[1:-1], lambda path, name: f"{path}.{name}")]


def _module_outputs(graph: Any, modules: Sequence[str]) -> dict[str, str]:
    """A module's output is the last value made in it. An export's wrapper lengthens paths."""
    last = {scope: node.output[0] for node in graph.node if node.output for scope in _scopes(node)}
    found = {}
    for module in modules:
        scopes = [scope for scope in last if f".{scope}".endswith(f".{module}")]
        if len(scopes) == 1:
            found[module] = last[scopes[0]]
    return found


def _dtype_of(value: Any) -> str:
    name = value.type.removeprefix("tensor(").removesuffix(")")
    return {"float": "float32", "double": "float64"}.get(name, str(name))


class Onnx(Engine):
    name = "onnxruntime"
    preprocesses = False

    @staticmethod
    def weights(argument: str) -> list[str]:
        """None: an export folds and renames them."""
        if not os.path.isfile(argument):
            raise Error(f"onnx:{argument}: no such file")
        return []

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._runtime, self._onnx = need("onnxruntime", "onnxruntime"), need("onnx", "onnx")
        self._runtime.disable_telemetry_events()
        self._model = self._onnx.load(settings.argument, load_external_data=False)
        self._providers = [x for x in _PROVIDERS if x in self._runtime.get_available_providers()]
        self._session: Any = None
        self._modules: dict[str, str] = {}
        names = [value.name for value in self._model.graph.input]
        self.takes_images = "pixel_values" in names
        self.decodes = any(name.startswith(_PAST) for name in names)
        types = {tensor.data_type for tensor in self._model.graph.initializer}
        # On a GPU, products are rounded to TF32, which has float16's digits.
        is_narrow = _FLOAT16 in types or len(self._providers) > 1
        shown = "bfloat16" if _BFLOAT16 in types else "float16" if is_narrow else "float32"
        self.precision = settings.precision or shown
        self.version = self._runtime.__version__

    def _open(self, prompt: Prompt) -> None:
        graph = self._model.graph
        self._modules = _module_outputs(graph, prompt.modules)
        known = {value.name for value in graph.output}
        for name in sorted(set(self._modules.values()) - known):
            graph.output.add().name = name
        options = self._runtime.SessionOptions()
        options.intra_op_num_threads = self.settings.threads
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path",
            os.path.dirname(os.path.abspath(self.settings.argument)),
        )
        self._session = self._runtime.InferenceSession(
            self._model.SerializeToString(), options, providers=self._providers
        )

    def _feed(self, given: _Arrays) -> _Arrays:
        feed = {}
        for value in self._session.get_inputs():
            sizes = [size if isinstance(size, int) else None for size in value.shape]
            if value.name.startswith(_PAST) and value.name not in given:
                empty = [len(given["input_ids"]), *(size or 0 for size in sizes[1:])]
                given[value.name] = np.zeros(empty)
            if value.name not in given:
                raise Unsupported(f"it needs {value.name}, which this prompt does not have")
            array = given[value.name]
            if value.name == "position_ids" and len(sizes) == array.ndim - 1:
                if (array != array[0]).any():
                    raise Unsupported("its position_ids have one axis, and pictures need three")
                array = array[0]
            if len(sizes) == array.ndim + 1:  # M-RoPE's three axes
                array = np.stack([array] * (sizes[0] or 3))
            if any(size not in (None, own) for size, own in zip(sizes, array.shape, strict=False)):
                raise Unsupported(f"its {value.name} is fixed at {value.shape}")
            feed[value.name] = array.astype(_dtype_of(value))
        return feed

    def _call(self, given: _Arrays) -> tuple[_Arrays, _Arrays]:
        """The rows that it made, and the cache for the next call."""
        names = [value.name for value in self._session.get_outputs()]
        outputs = dict(zip(names, self._session.run(names, self._feed(given)), strict=True))
        rows = {module: outputs[name] for module, name in self._modules.items()}
        rows = {name: x for name, x in rows.items() if x.dtype.kind == "f" and x.ndim > 1}
        past = {_PAST + x.removeprefix("present"): outputs[x] for x in names if "present" in x}
        return rows | {"logits": outputs["logits" if "logits" in names else names[0]]}, past

    def _fixed_length(self) -> int:
        shapes = (x.shape for x in self._session.get_inputs() if x.name == "input_ids")
        length = next(shapes, [None])[-1]
        return length if isinstance(length, int) else 0

    def run(self, prompt: Prompt) -> Mapping[str, Any]:
        if self._session is None:
            self._open(prompt)
        length = len(prompt.tokens)
        # No token sees those after it, so a graph of a fixed length can be filled up.
        spare = max(self._fixed_length() - length, 0)
        tokens = np.pad(prompt.tokens, (0, spare))[None]
        if "image_grid_thw" in prompt.inputs and "position_ids" not in prompt.inputs:
            raise Unsupported("the positions of this model's pictures are not known")
        positions = prompt.inputs.get("position_ids", np.arange(length))
        positions = np.pad(np.atleast_2d(positions), ((0, 0), (0, spare)), "edge")
        positions = positions[:, None] if len(positions) > 1 else positions
        ends = range(prompt.prefill + spare, length + spare + 1)
        calls: list[_Arrays] = []
        given = {name: np.atleast_2d(array) for name, array in prompt.inputs.items()}
        for first, end in zip([0, *ends], ends, strict=False):
            given["input_ids"] = tokens[:, first:end]
            given["position_ids"] = positions[..., first:end]
            given["attention_mask"] = np.ones((1, end))
            rows, given = self._call(given)
            calls.append({name: x.reshape(-1, x.shape[-1]) for name, x in rows.items()})
        joined = {name: np.concatenate([call[name] for call in calls]) for name in calls[0]}
        return {name: x[:length] if len(x) == length + spare else x for name, x in joined.items()}

    def run_batch(self, prompts: Sequence[Prompt]) -> Any:
        if self._session is None:
            self._open(prompts[0])
        names = [value.name for value in self._session.get_inputs()]
        if "attention_mask" not in names:
            raise Unsupported("it takes no attention_mask")
        tokens, mask, positions = left_padded(prompts)
        if "position_ids" not in names:  # It may count its positions from the first column.
            order = np.argsort(-mask, 1, kind="stable")
            tokens, mask = (np.take_along_axis(array, order, 1) for array in (tokens, mask))
        given = {"input_ids": tokens, "attention_mask": mask, "position_ids": positions}
        outputs = self._call(given)[0].items()
        rows = {k: x.reshape(tokens.size, -1) for k, x in outputs if x.shape[:-1] == tokens.shape}
        entries = ",".join(f"{entry}x{tokens.shape[1]}" for entry in range(len(prompts)))
        flat = {"tokens": tokens.ravel(), "attention_mask": mask.ravel(), "row_entries": entries}
        return rows | flat
