"""Measures `logitcheck tensors` on quantised checkpoints, beside a bfloat16 one of the same shapes
and beside the makers' own decoders in Python. Prints Markdown tables.

The original is each port's own values in bfloat16, so that no quantiser has to run.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from modelopt.torch.quantization.qtensor import FP8QTensor, NVFP4QTensor
from safetensors.torch import load_file, save_file
from timing import (
    BUILD,
    at_most,
    describe_machine,
    is_quick_run,
    markdown_table,
    note,
    run_process,
    seconds_of,
    target_table,
)

LAYERS = 16
NAMES = [f"layers.{layer}.weight" for layer in range(LAYERS)]
Decoder = Callable[[], Iterator[Any]]


def write_modelopt(kind: str, weight: Any, path: Path) -> Decoder:
    if kind == "NVFP4":
        codes, *scales = NVFP4QTensor.quantize(weight, 16)
    else:
        codes, *scales = FP8QTensor.quantize(weight)
    parts = zip(("", "_scale", "_scale_2"), (codes._quantized_data, *scales), strict=False)
    save_file({name + end: part.clone() for end, part in parts for name in NAMES}, path)

    def decode() -> Iterator[Any]:
        stored = load_file(path)
        for name in NAMES:
            yield type(codes)(weight.shape, torch.float32, stored[name]).dequantize(
                scale=stored[f"{name}_scale"],
                double_scale=stored.get(f"{name}_scale_2"),
                block_sizes={-1: 16} if kind == "NVFP4" else None,
            )

    return decode


def write_gguf(kind: str, weight: Any, path: Path) -> Decoder:
    block_type = gguf.GGMLQuantizationType[kind]
    if kind == "Q4_K":  # which the package only decodes: random codes under fixed scales
        blocks = np.random.default_rng(0).integers(0, 256, (weight.numel() // 256, 144), np.uint8)
        blocks[:, :4] = np.array([1e-4, 8e-4], np.float16).view(np.uint8)
        blocks = blocks.reshape(len(weight), -1)
    else:
        blocks = gguf.quantize(weight.numpy(), block_type)
    writer = gguf.GGUFWriter(path, "none")
    writer.kv_data[0].clear()
    for name in NAMES:
        writer.add_tensor(name, blocks, raw_dtype=block_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return lambda: (
        torch.from_numpy(gguf.dequantize(each.data, block_type))
        for each in gguf.GGUFReader(path).tensors
    )


def check_in_python(original: Path, decode: Decoder) -> None:
    for wanted, found in zip(load_file(original).values(), decode(), strict=True):
        if not (found - wanted).norm() < 0.01 * found.norm():
            raise SystemExit("the maker's decoder failed the port")


def main() -> None:
    width = 256 if is_quick_run(__doc__) else 2048
    weight = 0.05 * torch.randn(4 * width, width, generator=torch.Generator().manual_seed(0))
    rows, targets = [], []
    for kind in ("NVFP4", "FP8", "Q8_0", "Q4_0", "Q4_K"):
        note(f"Timing {kind}")
        with tempfile.TemporaryDirectory() as folder:
            original, copy, port = (Path(folder, name) for name in ("original", "copy", "port"))
            decode = (write_gguf if kind[0] == "Q" else write_modelopt)(kind, weight, port)
            values = next(decode()).bfloat16()
            for path in (original, copy):
                save_file({name: values.clone() for name in NAMES}, path)
            plain, ours = (
                run_process([BUILD / "logitcheck", "tensors", original, side], 7)
                for side in (copy, port)
            )
            peer = seconds_of(partial(check_in_python, original, decode))
        rows.append([kind, *(f"{1e3 * x:,.0f}" for x in (ours.seconds, plain.seconds, peer))])
        targets.append(at_most(f"Time over bfloat16's, {kind}", ours.seconds / plain.seconds, 2))
        targets.append(at_most(f"Peak memory, {kind}", ours.peak_bytes / 1e6, 256, " MB"))
    print(f"{LAYERS * weight.numel() / 1e6:.0f} million weights; {describe_machine()}.\n")
    print(markdown_table(["Port", "ms", "A bfloat16 port, ms", "The maker's Python, ms"], rows))
    print(target_table(targets))


if __name__ == "__main__":
    main()
