"""Measures preprocessing beside Hugging Face's image processors, and prints Markdown tables.

Both sides start from the bytes of a JPEG in memory. Everything that is timed is also checked to
give the same bits as logitcheck.preprocess does for that backend.
"""

import io
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import peers
import torch
from numpy.typing import NDArray
from PIL import Image
from timing import (
    BUILD,
    Target,
    at_least,
    at_most,
    core_count,
    describe_machine,
    is_quick_run,
    markdown_table,
    median_seconds,
    note,
    run_process,
    target_table,
)
from torchvision.io import ImageReadMode, decode_jpeg
from transformers import (
    Idefics3ImageProcessor,
    Idefics3ImageProcessorPil,
    Qwen2VLImageProcessor,
    Qwen2VLImageProcessorPil,
)

import logitcheck

Pixels = NDArray[np.float32]

MIN_PIXELS, MAX_PIXELS = 65_536, 16_777_216
OURS = "logitcheck.preprocess"


@dataclass(frozen=True)
class Case:
    name: str
    height: int
    width: int
    max_pixels: int
    repeats: int
    images: int = 1


CASES = (
    Case("0.3 MP", 536, 640, MAX_PIXELS, 101),
    # 4032 is a multiple of 32, so only the height is resampled.
    Case("12 MP", 3024, 4032, MAX_PIXELS, 11),
    Case("12 MP scaled to 1 MP", 3024, 4032, 1 << 20, 11),
    Case("8 of 12 MP, scaled to 1 MP", 3024, 4032, 1 << 20, 5, images=8),
)
QUICK_CASES = (
    Case("0.3 MP", 536, 640, MAX_PIXELS, 3),
    Case("2 of 1 MP, scaled to 0.1 MP", 900, 1200, 100_000, 3, images=2),
)


def photo(height: int, width: int) -> bytes:
    """Detail at every scale, fading towards the finest as in a photograph."""
    random = np.random.default_rng(0)
    pixels = np.full((height, width, 3), 128, np.float32)
    for step, contrast, bands in (
        (256, 0.6, 3),
        (64, 0.3, 1),
        (16, 0.2, 3),
        (4, 0.15, 1),
        (1, 0.05, 1),
    ):
        noise = random.integers(0, 256, (height // step + 2, width // step + 2, bands), np.uint8)
        layer = Image.fromarray(noise.squeeze()).resize((width, height), Image.Resampling.BICUBIC)
        pixels += contrast * (np.atleast_3d(np.asarray(layer, np.float32)) - 128)
    encoded = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(encoded, "JPEG", quality=90)
    return encoded.getvalue()


def hugging_face(jpeg: bytes, case: Case) -> dict[str, tuple[str, Callable[[], Pixels]]]:
    """Each way to the pixels, with the backend whose bits it gives."""
    settings = {
        "size": {"shortest_edge": MIN_PIXELS, "longest_edge": case.max_pixels},
        "patch_size": 16,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    fast, slow = Qwen2VLImageProcessor(**settings), Qwen2VLImageProcessorPil(**settings)
    encoded = torch.frombuffer(bytearray(jpeg), dtype=torch.uint8)

    def own_decoder() -> Pixels:
        images = decode_jpeg([encoded] * case.images, ImageReadMode.RGB)
        return np.asarray(fast(images, return_tensors="pt")["pixel_values"])

    def pillow_decoder(processor: Callable[..., Mapping[str, object]]) -> Pixels:
        images = [Image.open(io.BytesIO(jpeg)) for _ in range(case.images)]
        return np.asarray(processor(images)["pixel_values"])

    return {
        "torchvision": ("torchvision", own_decoder),
        "torchvision, decoded by Pillow": ("torchvision", partial(pillow_decoder, fast)),
        "Pillow": ("pil", partial(pillow_decoder, slow)),
    }


def time_in_memory(jpeg: bytes, case: Case, threads: int) -> dict[str, float]:
    torch.set_num_threads(threads)
    ours = partial(
        logitcheck.preprocess, [jpeg] * case.images, max_pixels=case.max_pixels, threads=threads
    )
    calls: dict[str, Callable[[], object]] = {OURS: ours}
    for name, (backend, call) in hugging_face(jpeg, case).items():
        values = ours(backend=backend)["pixel_values"]
        if not np.array_equal(values.view(np.uint32), call().view(np.uint32)):
            raise SystemExit(f"{case.name}: {OURS} differs from {name}")
        calls[name] = call
    # One after the other, so that no thread pool spins while another is timed.
    return {name: median_seconds({name: c}, case.repeats)[name] for name, c in calls.items()}


def tiling_targets(jpeg: bytes, repeats: int) -> list[Target]:
    """SmolVLM's tiles. Each backend is held against its own, since they use different filters."""
    sizes = {"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}}
    torch.set_num_threads(core_count())

    def theirs(processor: Callable[..., Mapping[str, object]]) -> Pixels:
        return np.asarray(processor([Image.open(io.BytesIO(jpeg))])["pixel_values"])

    targets = []
    for backend, kind in (
        ("torchvision", Idefics3ImageProcessor),
        ("pil13", Idefics3ImageProcessorPil),
    ):
        ours = partial(logitcheck.preprocess, [jpeg], model="smolvlm", backend=backend)
        calls: dict[str, Callable[[], object]] = {
            OURS: ours,
            backend: partial(theirs, kind(**sizes)),
        }
        if not np.array_equal(ours()["pixel_values"], theirs(kind(**sizes))):
            raise SystemExit(f"SmolVLM: {OURS} differs from {backend}")
        mine, other = (median_seconds({name: c}, repeats)[name] for name, c in calls.items())
        name = f"SmolVLM's tiles over {backend}: {1e3 * mine:.0f} ms against {1e3 * other:.0f}"
        targets.append(at_least(name, other / mine, 2.5))
    return targets


def memory_target(jpeg: bytes, case: Case) -> Target:
    with tempfile.TemporaryDirectory() as folder:
        image, output = Path(folder, "photo.jpg"), Path(folder, "pixels.npy")
        image.write_bytes(jpeg)
        flags = ["--max-pixels", str(case.max_pixels), "-o", str(output)]
        run = run_process([BUILD / "logitcheck", "preprocess", image, *flags], 3)
        limit = output.stat().st_size + 3 * (3 * case.height * case.width)
    name = f"Peak memory of the command, {case.name}"
    return at_most(name, run.peak_bytes / 1e6, round(limit / 1e6, 1), " MB")


def main() -> None:
    is_quick = is_quick_run(__doc__)
    peers.keep_freed_memory()

    timings, targets = [], []
    for case in QUICK_CASES if is_quick else CASES:
        jpeg = photo(case.height, case.width)
        note(f"Timing {case.name}, a JPEG of {len(jpeg) / 1e3:,.0f} kB")
        for threads in sorted({1, core_count()}):
            seconds = time_in_memory(jpeg, case, threads)
            header = ["Image", "Threads", *(f"{name}, ms" for name in seconds)]
            timings.append(
                [case.name, str(threads), *(f"{1e3 * s:,.1f}" for s in seconds.values())]
            )
            ours = seconds.pop(OURS)
            name = f"Speed over the fastest peer, {case.name}, threads: {threads}"
            targets.append(at_least(name, min(seconds.values()) / ours, 3))
        if case.images == 1:
            targets.append(memory_target(jpeg, case))

    targets += tiling_targets(photo(1200, 1600), 1 if is_quick else 11)
    print(f"Qwen3-VL pixel_values from a JPEG in memory; {describe_machine()}; medians.")
    print("\n" + markdown_table(header, timings))
    print(target_table(targets))


if __name__ == "__main__":
    main()
