"""Comparing logits."""

import os
from collections.abc import Mapping, Sequence
from ctypes import addressof, byref
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._dump import load_cases
from ._errors import Error
from ._locations import Location, local_input, local_model
from ._native import given
from ._placement import Placement
from ._results import Comparison
from ._tensors import describe_set
from ._views import View, integers, view_of

TOKEN_NAMES = ("tokens", "input_ids")


class Keeper(list[object]):
    """Holds whatever the library has pointers into."""

    def __init__(self, placement: Placement | None = None) -> None:
        super().__init__()
        self.placement = placement or Placement()

    def address_of(self, values: NDArray[Any] | None) -> int | None:
        self.append(values)
        return None if values is None else values.ctypes.data


def _has_usable_rows(view: View) -> bool:
    """Rows must be contiguous and must not overlap; their spacing is free."""
    least = (1, view.shape[-1] if view.shape else 1, 1)
    axes = list(zip(reversed(view.shape), reversed(view.strides), least, strict=False))
    spaced = all(size == 1 or stride >= step for size, stride, step in axes)
    return 0 in view.shape or not axes or (spaced and (axes[0][0] == 1 or axes[0][1] == 1))


def describe_array(array: Any, kept: Keeper) -> _native.Logits:
    view = view_of(kept.placement.place(array), _has_usable_rows)
    kept.append(view)
    if not 1 <= len(view.shape) <= 3 or view.dtype == "complex64":
        raise Error(
            f"logits are floats of shape [V], [T, V] or [B, T, V], not {view.dtype} {view.shape}"
        )
    batch, rows, vocab = [1, 1, *view.shape][-3:]
    batch_stride, row_stride, _ = [0, 0, *view.strides][-3:]
    return _native.Logits(
        data=view.address,
        dtype=view.dtype_number(),
        memory=view.memory,
        batch=batch,
        rows=rows,
        vocab=vocab,
        row_stride=row_stride if rows > 1 else 0,
        batch_stride=batch_stride if batch > 1 else 0,
    )


def one_for_each_row(name: str, values: Any, logits: _native.Logits) -> NDArray[np.int64] | None:
    if values is None:
        return None
    numbers = integers(name, values)
    if numbers.size != logits.batch * logits.rows or (
        numbers.ndim > 1 and numbers.shape[-1] != logits.rows
    ):
        raise Error(f"{name} is {list(numbers.shape)}, for rows of {[logits.batch, logits.rows]}")
    return numbers


def _describe_side(side: Any, attention_mask: Any, has_head: bool, kept: Keeper) -> _native.Logits:
    if isinstance(side, (str, os.PathLike)):
        if attention_mask is not None:
            raise Error("a golden file brings its own attention_mask")
        return _native.Logits(path=local_input(side))
    named: Mapping[str, Any] = side if isinstance(side, Mapping) else {"logits": side}
    name = "logits" if "logits" in named or not has_head else "hidden_states"
    if name not in named:
        raise Error(f"there is no array named 'logits' among {list(named)[:12]}")
    logits = describe_array(named[name], kept)
    tokens = next((named[name] for name in TOKEN_NAMES if name in named), None)
    mask = named.get("attention_mask") if attention_mask is None else attention_mask
    logits.tokens = kept.address_of(one_for_each_row("tokens", tokens, logits))
    logits.attention_mask = kept.address_of(one_for_each_row("attention_mask", mask, logits))
    return logits


def read_tokens(tokens: Any) -> NDArray[np.int64]:
    """From an array or list, or from all cases of a dump."""
    if not isinstance(tokens, (str, os.PathLike)):
        return integers("tokens", tokens)
    found = []
    for case in load_cases(tokens):
        names = [name for name in case if name in TOKEN_NAMES or len(case) == 1]
        if not names:
            raise Error(f"{tokens} holds no tokens")
        found.append(integers("tokens", case[names[0]]).ravel())
    return np.concatenate(found)


def _describe_head(head: Any, kept: Keeper) -> int | None:
    if head is None:
        return None
    if hasattr(head, "config"):
        raise Error("give the model's folder, or its head with logit_scale and soft_cap")
    weights = head.state_dict() if hasattr(head, "state_dict") else head
    described = describe_set(weights, kept.placement, kept)
    kept.append(described)
    return addressof(described)


@dataclass(kw_only=True, slots=True)
class Settings:
    """The keyword arguments of compare() that are flags of `logitcheck compare`."""

    max_kl_div: float | None = None
    max_mean_kl: float | None = None
    atol: float | None = None
    rtol: float | None = None
    model: Location | None = None
    mask_ids: Sequence[int] | None = None
    no_mask: bool = False
    skip_masked: bool = False
    skip_first_token: bool = False
    token_size: int | None = None
    clip_logits_epsilon: float | None = None
    top_k: int = 10
    tokenizer: Location | None = None
    lm_head: Any = None  # a path, a weight array, or a mapping with "weight" and "bias"
    port_lm_head: Any = None
    logit_scale: float | None = None
    soft_cap: float | None = None
    accept_lower_bound: bool = False
    noise_floor: Location | None = None

    def describe(self, kept: Keeper) -> _native.CompareOptions:
        mask_ids = None if self.mask_ids is None else integers("mask_ids", self.mask_ids)
        return _native.CompareOptions(
            max_kl_div=given("max_kl_div", self.max_kl_div),
            max_mean_kl=given("max_mean_kl", self.max_mean_kl),
            atol=given("atol", self.atol),
            rtol=given("rtol", self.rtol),
            model=local_model(self.model),
            mask_ids=kept.address_of(mask_ids),
            mask_id_count=0 if mask_ids is None else mask_ids.size,
            no_mask=self.no_mask or (mask_ids is not None and mask_ids.size == 0),
            skip_masked=self.skip_masked,
            skip_first_token=self.skip_first_token,
            token_size=given("token_size", self.token_size),
            clip_logits_epsilon=given("clip_logits_epsilon", self.clip_logits_epsilon),
            top_k=min(given("top_k", self.top_k), 2**30),
            tokenizer=local_model(self.tokenizer),
            lm_head=_describe_head(self.lm_head, kept),
            port_lm_head=_describe_head(self.port_lm_head, kept),
            logit_scale=given("logit_scale", self.logit_scale),
            soft_cap=given("soft_cap", self.soft_cap),
            accept_lower_bound=self.accept_lower_bound,
            noise_floor=local_input(self.noise_floor),
        )


def _adopt_vision_ids(golden: Any, settings: Settings) -> None:
    """A dump in memory is masked as it would be in a file."""
    recorded = getattr(golden, "metadata", {}).get("vision_token_ids")
    if recorded and settings.mask_ids is None and settings.model is None and not settings.no_mask:
        settings.mask_ids = [token for token in map(int, recorded.split(",")) if token >= 0]


def compare(
    golden: Any,
    port: Any,
    *,
    tokens: Any = None,
    attention_mask: Any = None,
    device: str = "auto",
    threads: int = 0,
    **settings: Any,
) -> Comparison:
    """Compares two sets of logits by KL(golden || port) for each token, where they live.

    Each side is a path, an array of shape [V], [T, V] or [B, T, V], or a mapping that holds
    `logits`, such as a dump. The other keywords are the command's flags: see `Settings`.
    """
    chosen = Settings(**settings)
    _adopt_vision_ids(golden, chosen)
    placement, result = Placement(device), _native.Handle("lc_comparison_free")

    def attempt() -> None:
        kept = Keeper(placement)
        options = chosen.describe(kept)
        if tokens is not None:
            ids = read_tokens(tokens)
            options.tokens, options.token_count = kept.address_of(ids), ids.size
        sides = (
            _describe_side(golden, attention_mask, bool(options.lm_head), kept),
            _describe_side(port, None, bool(options.lm_head or options.port_lm_head), kept),
        )
        _native.call(
            "lc_compare",
            _native.context(placement.device, threads),
            *map(byref, sides),
            byref(options),
            byref(result),
        )

    placement.run(attempt)
    placement.add_warning_to("comparison", result)
    return Comparison(result)


def assert_close(golden: Any, port: Any, **options: Any) -> Comparison:
    """As compare(), but raises AssertionError with the report unless the port passes."""
    __tracebackhide__ = True  # pytest then points at the caller
    result = compare(golden, port, **options)
    if not result.passed:
        raise AssertionError(
            f"the port's logits were not shown to match the golden ones\n\n{result!r}"
        )
    return result
