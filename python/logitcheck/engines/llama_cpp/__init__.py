"""llama.cpp through its library, with its default float16 cache.

Its flash attention adds up in float16, so over many keys it is as noisy as bfloat16, and would hide
small faults. It runs only for prompts that ask for it.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_int32, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import Error
from ..._locations import split_paths
from .._engine import Engine, Prompt, Settings, Unsupported
from ._graph import OBSERVER, Graph
from ._installation import Installation

_ROWS_AT_ONCE = 512
_Ids = NDArray[np.int64]


def _pointer(array: NDArray[Any]) -> c_void_p:
    return array.ctypes.data_as(c_void_p)


def _token_limits(processor: dict[str, Any]) -> tuple[int, int]:
    """The model's own, which a user would give as --image-min-tokens and --image-max-tokens."""
    size = processor.get("size") or {}
    if "merge_size" not in processor or not size.get("longest_edge"):
        return -1, -1
    area = (processor["patch_size"] * processor["merge_size"]) ** 2
    return size["shortest_edge"] // area, size["longest_edge"] // area


class LlamaCpp(Engine):
    name = "llama.cpp"
    precision, activation_type, decodes = "float16", "int8", True
    has_flash_attention = True
    untested = ("its tokenizer and chat template, since it is given the reference's tokens",)

    @staticmethod
    def weights(argument: str) -> list[str]:
        paths = list(split_paths(argument))
        if not 1 <= len(paths) <= 2:
            raise Error("give the engine as llama.cpp:MODEL.gguf[,MMPROJ.gguf]")
        for path in paths:
            if not os.path.isfile(path):
                raise Error(f"{path}: no such file")
        return paths

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        model, *self._projectors = self.weights(settings.argument)
        if settings.precision:
            raise Error("llama.cpp's precision follows from its files; leave --precision out")
        installation = Installation(settings.llama_cpp)
        self.version = installation.version
        self._library = library = ctypes.CDLL(str(installation.adapter()))
        for name in (
            "open_projector",
            "uses_mrope",
            "has_bfloat16",
            "is_projector",
            "start",
            "run_tokens",
        ):
            getattr(library, f"adapter_{name}").restype = ctypes.c_bool
        library.adapter_encode.restype = POINTER(c_float)
        for path in (model, *self._projectors):
            if library.adapter_is_projector(os.fsencode(path)) == (path is model):
                raise Error(f"{path} is in the wrong place: give one model, and then its projector")
        self._graph: Graph
        self._observer = OBSERVER(lambda *node: self._graph.observe(*node))
        self._vocabulary = library.adapter_open(
            os.fsencode(model),
            os.fsencode(installation.root / "bin"),
            settings.threads or len(os.sched_getaffinity(0)),
            self._observer,
        )
        self._need(self._vocabulary, f"load {model}")
        self._has_projector = False
        # Its products round their other operand to the weights' type.
        if any(library.adapter_has_bfloat16(os.fsencode(x)) for x in (model, *self._projectors)):
            self.precision = "bfloat16"
        self._axes = 3 if library.adapter_uses_mrope() else 1

    @staticmethod
    def _need(outcome: object, action: str) -> None:
        if not outcome:
            raise RuntimeError(f"llama.cpp cannot {action}")

    def _add_rows(self, tokens: _Ids, positions: NDArray[Any], logits: NDArray[Any]) -> None:
        self._graph.end_call()
        self._graph.add("tokens", tokens)
        positions = np.broadcast_to(positions, (self._axes, len(tokens))).astype(np.int64)
        self._graph.add("position_ids", positions if self._axes > 1 else positions[0])
        self._graph.add("logits", logits)

    def _run_tokens(self, tokens: _Ids, positions: _Ids, sequences: _Ids) -> None:
        logits = np.empty((len(tokens), self._vocabulary), np.float32)
        arrays = [array.astype(np.int32) for array in (tokens, positions, sequences)]
        self._need(
            self._library.adapter_run_tokens(*map(_pointer, arrays), len(tokens), _pointer(logits)),
            "decode these tokens",
        )
        self._add_rows(tokens, positions, logits)

    def _run_text(self, tokens: _Ids, position: int) -> int:
        """In even parts, since a short last one would take other kernels. Returns the next
        position."""
        for part in np.array_split(tokens, -(-len(tokens) // _ROWS_AT_ONCE)) if len(tokens) else ():
            self._run_tokens(part, position + np.arange(len(part)), np.zeros_like(part))
            position += len(part)
        return position

    def _run_picture(self, chunk: int, tokens: _Ids, position: int) -> int:
        width, own_width = c_int(), c_int()
        self._graph.is_vision = True
        rows = self._library.adapter_encode(chunk, byref(width), byref(own_width))
        self._need(rows, "encode the picture")
        self._graph.end_call()
        self._graph.is_vision = False
        embeddings = np.ctypeslib.as_array(rows, (len(tokens), width.value))
        self._graph.add_embeddings(embeddings, own_width.value)
        positions = np.empty((4, len(tokens)), np.int32)
        logits = np.empty((len(tokens), self._vocabulary), np.float32)
        taken: int = self._library.adapter_run_chunk(
            chunk, position, _pointer(positions), _pointer(logits)
        )
        self._need(taken, "decode the picture")
        self._add_rows(tokens, positions[: self._axes], logits)
        return position + taken

    def _own_chunks(self, prompt: Prompt, placeholder: int) -> list[tuple[int | None, _Ids]]:
        """Its tokens for the pictures. A piece of a picture comes with its index."""
        if not self._projectors:
            raise Unsupported("no projector was given")
        if not self._has_projector:
            limits = _token_limits(prompt.processor_settings)
            path = os.fsencode(self._projectors[0])
            self._has_projector = self._library.adapter_open_projector(path, *limits)
            self._need(self._has_projector, f"load {self._projectors[0]}")
        paths = (c_char_p * len(prompt.images))(*map(os.fsencode, prompt.images))
        if not (count := self._library.adapter_read_pictures(paths, len(paths))):
            raise Unsupported(f"it cannot read {', '.join(prompt.images)}")
        chunks: list[tuple[int | None, _Ids]] = []
        for index in range(count):
            ids = POINTER(c_int32)()
            length = self._library.adapter_chunk(index, byref(ids))
            tokens = np.array(ids[:length] if ids else [placeholder] * length, np.int64)
            chunks.append((None if ids else index, tokens))
        return chunks

    def _plan(self, prompt: Prompt) -> list[tuple[int | None, _Ids]]:
        """The golden's text, with llama.cpp's pieces in place of its runs of placeholders."""
        tokens = prompt.tokens[: prompt.prefill]
        if not prompt.images:
            return [(None, tokens)]
        placeholder = int(prompt.metadata["vision_token_ids"].split(",")[2])
        edges = np.flatnonzero(np.diff(tokens == placeholder, prepend=False, append=False))
        texts = [(None, text) for text in np.split(tokens, edges)[::2]]
        chunks = self._own_chunks(prompt, placeholder)
        places = [at for at, (index, _) in enumerate(chunks) if index is not None]
        if (
            len(places) != len(texts) - 1
        ):  # It cuts other tiles, so its own markers go between them.
            return [texts[0], *chunks[places[0] : places[-1] + 1], texts[-1]]
        pairs = zip((chunks[at] for at in places), texts[1:], strict=True)
        return [texts[0], *(part for pair in pairs for part in pair)]

    def _start(self, prompt: Prompt, length: int, rows: int, sequences: int) -> None:
        self._graph = Graph(prompt)
        flash = ctypes.c_bool(prompt.wants_flash_attention)
        self._need(self._library.adapter_start(length, rows, sequences, flash), "make a context")

    def run(self, prompt: Prompt) -> Mapping[str, Any]:
        plan, decoded = self._plan(prompt), prompt.tokens[prompt.prefill :]
        plan += [(None, token) for token in decoded[:, None]]
        rows = max([_ROWS_AT_ONCE, *(len(tokens) for index, tokens in plan if index is not None)])
        self._start(prompt, max(rows, sum(len(tokens) for _, tokens in plan)), rows, 1)
        position = 0
        for index, tokens in plan:
            if index is None:
                position = self._run_text(tokens, position)
            else:
                position = self._run_picture(index, tokens, position)
        dump = self._graph.dump()
        return {**dump, "precision": "bfloat16" if prompt.wants_flash_attention else self.precision}

    def run_batch(self, prompts: Sequence[Prompt]) -> Any:
        """It pads nothing: the prompts share one call and one cache."""
        lengths = [len(prompt.tokens) for prompt in prompts]
        self._start(prompts[0], sum(lengths), sum(lengths), len(prompts))
        self._run_tokens(
            np.concatenate([prompt.tokens for prompt in prompts]),
            np.concatenate([np.arange(length) for length in lengths]),
            np.repeat(np.arange(len(prompts)), lengths),
        )
        entries = ",".join(f"{entry}x{length}" for entry, length in enumerate(lengths))
        return {**self._graph.dump(), "row_entries": entries}
