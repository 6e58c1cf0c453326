"""Comparing logits."""

from collections.abc import Sequence
from ctypes import byref
from dataclasses import dataclass
from typing import Any

from . import _native
from ._dump import read_tokens
from ._errors import Error
from ._locations import Location, local_input, local_model
from ._native import given
from ._placement import Placement
from ._results import Comparison
from ._sides import Keeper, describe_array, describe_logits, describe_set, flatten_dump, is_path
from ._views import integers

__all__ = ["Keeper", "Settings", "assert_close", "compare", "describe_array"]


def _describe_head(head: Any, kept: Keeper) -> int | None:
    if head is None:
        return None
    if hasattr(head, "config"):
        raise Error("give the model's folder, or its head with logit_scale and soft_cap")
    weights = head.state_dict() if hasattr(head, "state_dict") else head
    return kept.pointer_to(describe_set(weights, kept))


@dataclass(kw_only=True, slots=True)
class Settings:
    """The keyword arguments of compare() and diagnose() that are flags of `logitcheck compare`."""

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
    noise_floor: Any = None  # a dump, as the sides are
    precision: str | None = None
    strict: bool = False  # a pass with a warning raises Error

    def describe(
        self, kept: Keeper, tokens: Any = None, with_activations: bool = False
    ) -> _native.CompareOptions:
        mask_ids = None if self.mask_ids is None else integers("mask_ids", self.mask_ids)
        options = _native.CompareOptions(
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
            precision=None if self.precision is None else self.precision.encode(),
        )
        if tokens is not None:
            ids = read_tokens(tokens)
            options.tokens, options.token_count = kept.address_of(ids), ids.size
        if self.noise_floor is not None:
            floor = flatten_dump(self.noise_floor, with_activations)
            if is_path(floor):
                options.noise_floor = local_input(floor)
            else:
                options.noise_floor_set = kept.pointer_to(describe_set(floor, kept))
        return options


def compare(
    golden: Any,
    port: Any,
    *,
    tokens: Any = None,
    attention_mask: Any = None,
    dtype: Any = None,
    shape: Sequence[int] | None = None,
    device: str = "auto",
    threads: int = 0,
    **settings: Any,
) -> Comparison:
    """Compares two sets of logits by KL(golden || port) for each token, where they live.

    Each side is a path, an array of shape [V], [T, V] or [B, T, V], a mapping such as a dump, or
    a list of dumps. `dtype` and `shape` are those of a raw file. The other keywords are the
    command's flags: see `Settings`.
    """
    chosen = Settings(**settings)
    placement, result = Placement(device), _native.Handle("lc_comparison_free")

    def attempt() -> None:
        kept = Keeper(placement)
        options = chosen.describe(kept, tokens)
        sides = (describe_logits(golden, attention_mask, kept), describe_logits(port, None, kept))
        _native.call(
            "lc_compare",
            _native.context(placement.device, threads, dtype, shape),
            *map(byref, sides),
            byref(options),
            byref(result),
        )

    placement.run(attempt)
    placement.add_warning_to("comparison", result)
    return Comparison(result, chosen.strict)


def assert_close(golden: Any, port: Any, **options: Any) -> Comparison:
    """As compare(), but raises AssertionError with the report unless the port passes."""
    __tracebackhide__ = True  # pytest then points at the caller
    result = compare(golden, port, **options)
    if not result.passed:
        raise AssertionError(
            f"the port's logits were not shown to match the golden ones\n\n{result!r}"
        )
    return result
