"""Seeded logits, their float64 KL, and the files that hold them."""

import json
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# float32, or bfloat16 held as uint16.
Logits = NDArray[Any]
Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Pair:
    golden: Logits
    port: Logits
    exact_kl: Doubles


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Logits:
    """Starts on a cache line, as the tensors of PyTorch and JAX do."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def log_softmax(row: Logits) -> Doubles:
    if row.dtype == np.uint16:
        row = (row.astype(np.uint32) << 16).view(np.float32)
    shifted = row.astype(np.float64) - float(row.max())
    result: Doubles = shifted - np.log(np.exp(shifted).sum())
    return result


def with_exact_kl(golden: Logits, port: Logits) -> Pair:
    kl = np.empty(len(golden))
    for index, (golden_row, port_row) in enumerate(zip(golden, port, strict=True)):
        log_p = log_softmax(golden_row)
        kl[index] = (np.exp(log_p) * (log_p - log_softmax(port_row))).sum()
    return Pair(golden, port, kl)


def random_pair(rows: int, vocab: int, noise: float) -> Pair:
    """Normal logits with a few likely tokens in each row. The KL is about noise^2 / 2."""
    random = np.random.default_rng(0)
    golden, port = (aligned_empty((rows, vocab), np.float32) for _ in range(2))
    for golden_row, port_row in zip(golden, port, strict=True):
        golden_row[:] = 3 * random.standard_normal(vocab, np.float32)
        golden_row[random.integers(vocab, size=5)] = random.uniform(14, 20, size=5)
        port_row[:] = golden_row + noise * random.standard_normal(vocab, np.float32)
    return with_exact_kl(golden, port)


def repeated(pair: Pair, rows: int) -> Pair:
    """An aligned copy with `rows` rows, which repeats the pair's as often as needed."""
    chosen = np.arange(rows) % len(pair.golden)
    golden, port = (
        np.take(side, chosen, 0, aligned_empty((rows, side.shape[1]), side.dtype), mode="wrap")
        for side in (pair.golden, pair.port)
    )
    return Pair(golden, port, pair.exact_kl[chosen])


def to_bfloat16(values: Logits) -> Logits:
    halves = aligned_empty(values.shape, np.uint16)
    for half_row, bits in zip(halves, values.view(np.uint32), strict=True):
        half_row[:] = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return halves


def verify(name: str, kl: Any, exact: Doubles, absolute: float = 1e-14) -> None:
    """Ends the run unless `kl` meets the contract. The default slack is the reference's own."""
    got = np.asarray(kl, np.float64)
    if got.shape != exact.shape or not np.all(np.abs(got - exact) <= 1e-4 * exact + absolute):
        raise SystemExit(f"{name} disagrees with the float64 reference")


def write_safetensors(path: Path, values: Logits, rows: int) -> None:
    """Writes `rows` float32 rows, repeating `values` as often as needed."""
    vocab = values.shape[1]
    entry = {"dtype": "F32", "shape": [rows, vocab], "data_offsets": [0, rows * vocab * 4]}
    header = json.dumps({"logits": entry}).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for first in range(0, rows, len(values)):
            file.write(values[: rows - first].data)


def write_jsonl(path: Path, values: Logits, rows: int) -> None:
    """Writes one MaxText golden line of `rows` rows, repeating `values` as often as needed."""
    texts = [json.dumps(row.tolist()) for row in values]
    with path.open("w") as file:
        file.write(f'{{"prompt": "benchmark", "tokens": {list(range(rows))}, "logits": [')
        for row in range(rows):
            file.write((", " if row else "") + texts[row % len(texts)])
        file.write("]}\n")
