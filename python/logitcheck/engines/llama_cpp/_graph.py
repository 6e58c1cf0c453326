"""Collects the nodes of llama.cpp's graphs that are the outputs of the reference's modules."""

from __future__ import annotations

import ctypes
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._engine import Prompt

OBSERVER = ctypes.CFUNCTYPE(
    ctypes.c_bool,
    ctypes.c_char_p,
    ctypes.c_char_p,
    ctypes.POINTER(ctypes.c_int64),
    ctypes.POINTER(ctypes.c_float),
)
_PIXELS = "pixel_values"

# A node's name, or that of the weight it uses, and the endings that its module may have. Weights
# have the same names in every architecture, where many nodes have none.
_TEXT = {
    r"blk\.(\d+)\.attn_norm\.\w+": [r"{}\.input_layernorm"],
    r"blk\.(\d+)\.attn_output\.\w+": [r"{}\.self_attn"],
    r"blk\.(\d+)\.ffn_norm\.\w+": [
        r"{}\.pre_feedforward_layernorm",
        r"{}\.post_attention_layernorm",
    ],
    r"blk\.(\d+)\.ffn_down\.\w+": [r"{}\.mlp"],
    r"l_out-(\d+)": [r"layers\.{}"],
    r"output_norm\.\w+": [r"(?<!\d\.)norm"],
}
# A picture has many more rows than its tokens, so only the first layer is taken apart.
_VISION = {
    r"pos_embed": ["embeddings"],
    r"patch_bias": ["patch_embed"],
    r"v\.blk\.(0)\.ln1\.\w+": [r"{}\.(layer_)?norm1"],
    r"v\.blk\.(0)\.attn_out\.\w+": [r"{}\.(self_)?attn"],
    r"v\.blk\.(0)\.ln2\.\w+": [r"{}\.(layer_)?norm2"],
    r"ffn_out-(0)": [r"{}\.mlp"],
    r"layer_out-(\d+)": [r"(layers|blocks)\.{}"],
    r"v\.post_ln\.\w+": ["post_layernorm"],
}


class Graph:
    """For one prompt."""

    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._names: dict[tuple[bool, bytes], str | None] = {}
        self._latest: dict[str, NDArray[Any]] = {}
        self._pieces: dict[str, list[NDArray[Any]]] = {}
        self.is_vision = False

    def _module(self, name: bytes) -> str | None:
        if name == b"inp_raw":
            return _PIXELS
        for pattern, endings in (_VISION if self.is_vision else _TEXT).items():
            if match := re.fullmatch(pattern, name.decode(errors="replace")):
                found = (
                    self._prompt.module(self.is_vision, x.format(*match.groups())) for x in endings
                )
                return next(filter(None, found), None)
        return None

    def observe(self, node: bytes, operand: bytes, sizes: Any, values: Any) -> bool:
        """A later node outranks an earlier one, as the sum with a bias does the product."""
        modules = []
        # Only a weight or the pixels name a node that uses them.
        is_named_by_operand = operand == b"inp_raw" or operand.endswith((b".weight", b".bias"))
        for name in (node, operand) if is_named_by_operand else (node,):
            if (self.is_vision, name) not in self._names:
                self._names[self.is_vision, name] = self._module(name)
            modules.append(self._names[self.is_vision, name])
        for module in filter(None, modules if values else ()):
            array = np.ctypeslib.as_array(values, sizes[:4][::-1]).copy()
            self._latest[module] = array[0] if module == _PIXELS else array.reshape(-1, sizes[0])
        return any(modules)

    def add(self, name: str | None, rows: NDArray[Any]) -> None:
        if name:
            self._pieces.setdefault(name, []).append(rows)

    def end_call(self) -> None:
        for name, rows in self._latest.items():
            self.add(name, rows)
        self._latest = {}

    def add_embeddings(self, rows: NDArray[Any], width: int) -> None:
        ending = "merger|connector|multi_modal_projector"
        for index, first in enumerate(range(0, rows.shape[1], width)):
            wanted = rf"deepstack_merger_list\.{index - 1}" if index else ending
            self.add(self._prompt.module(True, wanted), rows[:, first : first + width].copy())

    def dump(self) -> dict[str, Any]:
        return {
            name: pieces if name == _PIXELS else np.concatenate(pieces, -(name == "position_ids"))
            for name, pieces in self._pieces.items()
        }
