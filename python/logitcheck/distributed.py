"""Compares logits sharded over the ranks of torch.distributed. No logit leaves its rank."""

import ctypes
from collections.abc import Callable
from ctypes import byref, c_int64, c_size_t
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import torch.distributed

from . import _native
from ._compare import Settings
from ._dump import read_tokens
from ._errors import Error
from ._placement import Placement
from ._results import Comparison
from ._sides import Keeper, describe_array, one_for_each_row
from ._views import integers

Shared = TypeVar("Shared")


def _on_every_rank(work: Callable[[], Shared], group: Any) -> list[Shared]:
    """Gathers each rank's result. A rank that fails still takes part, and then all raise."""
    outcome: tuple[Shared | None, str | None]
    try:
        outcome = (work(), None)
    except Exception as error:
        outcome = (None, f"{type(error).__name__}: {error}")
    outcomes: list[Any] = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(outcomes, outcome, group)
    failures = [f"rank {rank}: {failure}" for rank, (_, failure) in enumerate(outcomes) if failure]
    if failures:
        raise Error("; ".join(failures))
    return [result for result, _ in outcomes]


@dataclass(frozen=True)
class _Shard:
    """What a rank tells the others before it scans."""

    size: int  # along the sharded axis
    shared: tuple[object, ...]  # what all ranks must agree on


@dataclass
class _Rank:
    """One rank's part in a comparison."""

    axis: str
    kept: Keeper
    port: _native.Logits = field(default_factory=_native.Logits)
    whole: _native.Logits = field(default_factory=_native.Logits)
    options: _native.CompareOptions = field(default_factory=_native.CompareOptions)

    def announce(self, port: Any, tokens: Any, mask: Any, settings: dict[str, Any]) -> _Shard:
        if self.axis not in ("vocab", "tokens"):
            raise Error(f"sharded must be 'vocab' or 'tokens', not {self.axis!r}")
        self.options = Settings(**settings).describe(self.kept)
        self.port = describe_array(port, self.kept)
        size, other = self.port.vocab, self.port.rows
        if self.axis == "tokens":
            size, other = other, size
        ids = None if tokens is None else read_tokens(tokens).ravel().tolist()
        padding = None if mask is None else integers("attention_mask", mask).ravel().tolist()
        return _Shard(
            size,
            (
                self.axis,
                self.port.batch,
                other,
                ids,
                padding,
                sorted((k, str(v)) for k, v in settings.items()),
            ),
        )

    def describe_whole(self, total: int, tokens: Any, mask: Any) -> None:
        rows, vocab = (self.port.rows, total) if self.axis == "vocab" else (total, self.port.vocab)
        self.whole = _native.Logits(batch=self.port.batch, rows=rows, vocab=vocab)
        ids = None if tokens is None else read_tokens(tokens)
        self.whole.tokens = self.kept.address_of(one_for_each_row("tokens", ids, self.whole))
        self.whole.attention_mask = self.kept.address_of(
            one_for_each_row("attention_mask", mask, self.whole)
        )

    def scan(self, golden: Any, port: Any, start: int, size: int, threads: int) -> bytes:
        by_vocab = self.axis == "vocab"
        if not hasattr(golden, "shape"):
            raise Error("the golden must be an array, such as logitcheck.load(path)['logits']")
        if tuple(golden.shape[-2:]) == (self.whole.rows, self.whole.vocab):
            golden = (
                golden[..., start : start + size]
                if by_vocab
                else golden[..., start : start + size, :]
            )
        own = describe_array(golden, self.kept)
        own.tokens = self.whole.tokens
        device = self.kept.placement.device
        if device == "cpu" and self.port.memory == _native.CUDA:  # The GPU failed since announce().
            self.port = describe_array(port, self.kept)
        context = _native.context(device, threads)
        if size == 0 and own.rows * own.vocab == 0:
            return b""
        place = (0, start, self.whole.rows) if by_vocab else (start, 0, self.whole.rows)
        states = _native.ShardStates()
        _native.call(
            "lc_scan_shard",
            context,
            byref(own),
            byref(self.port),
            *map(c_int64, place),
            byref(self.options),
            byref(states),
        )
        try:
            return ctypes.string_at(states.bytes, states.size)
        finally:
            _native.library.lc_free(ctypes.c_void_p(states.bytes))

    def merge(self, scanned: list[bytes], warnings: list[str], strict: bool) -> Comparison:
        states = [
            _native.ShardStates(ctypes.cast(ctypes.c_char_p(blob), ctypes.c_void_p), len(blob))
            for blob in scanned
            if blob
        ]
        shards = (_native.ShardStates * len(states))(*states)
        result = _native.Handle("lc_comparison_free")
        _native.call(
            "lc_merge_shards",
            _native.context("cpu"),
            byref(self.whole),
            shards,
            c_size_t(len(shards)),
            byref(self.options),
            byref(result),
        )
        for warning in warnings:
            _native.call("lc_comparison_add_warning", result, _native.encode(warning))
        return Comparison(result, strict)


def _name_ranks(warnings: list[str | None]) -> list[str]:
    """Gives each distinct warning once, after the ranks that had it."""
    ranks: dict[str, list[str]] = {}
    for rank, warning in enumerate(warnings):
        if warning:
            ranks.setdefault(warning, []).append(str(rank))
    return [f"rank {', '.join(own)}: {warning}" for warning, own in ranks.items()]


def compare(
    golden: Any,
    port: Any,
    *,
    sharded: Literal["vocab", "tokens"] = "vocab",
    tokens: Any = None,
    attention_mask: Any = None,
    group: Any = None,
    device: str = "auto",
    threads: int = 0,
    **settings: Any,
) -> Comparison:
    """As logitcheck.compare(), called by every rank of `group`, which all get the same result.

    `port` is this rank's shard; shards lie in rank order and may be uneven or empty. `golden` is
    the matching shard, or the whole. `tokens` and `attention_mask` are those of the whole.
    """
    placement = Placement(device)
    this, rank = _Rank(sharded, Keeper(placement)), torch.distributed.get_rank(group)
    shards = _on_every_rank(lambda: this.announce(port, tokens, attention_mask, settings), group)
    if any(shard.shared != shards[0].shared for shard in shards):
        raise Error("the ranks disagree on the options, the tokens or the size of another axis")
    sizes = [shard.size for shard in shards]

    def scan() -> tuple[bytes, str | None]:
        this.describe_whole(sum(sizes), tokens, attention_mask)
        start, size = sum(sizes[:rank]), sizes[rank]
        states = placement.run(lambda: this.scan(golden, port, start, size, threads))
        return states, placement.warning

    scanned = _on_every_rank(scan, group)
    warnings = _name_ranks([warning for _, warning in scanned])
    return this.merge([states for states, _ in scanned], warnings, Settings(**settings).strict)
