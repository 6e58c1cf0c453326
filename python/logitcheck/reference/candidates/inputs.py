"""Mistakes in the pixels and the positions, for a port that has not dumped its own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from transformers import image_utils

from ..._torch_modules import position_consumers
from .._case import has_mrope
from .._edits import Edits
from .._mistake import Fit, Mistake, Scope
from .._parts import is_attention, vision_tower

_NORMALISATIONS = {
    "0.5 and 0.5": ("mean-std", [0.5] * 3, [0.5] * 3),
    "CLIP's": ("clip-mean-std", image_utils.OPENAI_CLIP_MEAN, image_utils.OPENAI_CLIP_STD),
    "ImageNet's": ("mean-std", image_utils.IMAGENET_DEFAULT_MEAN, image_utils.IMAGENET_DEFAULT_STD),
    "0 and 1": ("mean-std", [0.0] * 3, [1.0] * 3),
}


def edit_positions(scope: Scope, edits: Edits, edit: Callable[[Tensor, Tensor], Tensor]) -> None:
    """`edit` gets the position ids, and the number of each row."""
    rows = torch.arange(scope.length, device=scope.model.device)
    for module in position_consumers(scope.model):
        name = 0 if isinstance(module, torch.nn.Embedding) else "position_ids"
        edits.argument(module, name, lambda ids: edit(ids, rows).clamp(min=0))


def positions(scope: Scope) -> Iterator[Mistake]:
    def editing(edit: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Edits, float], None]:
        return lambda edits, _: edit_positions(scope, edits, edit)

    def shift_decoded(edits: Edits, by: float) -> None:
        edit_positions(scope, edits, lambda ids, rows: ids + int(by) * (rows >= scope.prefill))

    def flat_after_images(ids: Tensor, rows: Tensor) -> Tensor:
        is_text = scope.inputs["mm_token_type_ids"] == 0
        starts = torch.where(is_text, rows - ids[0], 0).cummax(-1).values
        return torch.where(is_text, rows, ids + starts) - scope.padding

    if scope.port_has_positions or not scope.find(is_attention):
        return
    if scope.prefill:
        own = scope.inputs.get("position_ids")
        delta = 0 if own is None else scope.length - scope.padding - 1 - int(own.flatten()[-1])
        probes = sorted({-scope.prefill, -1, 1, delta} - {0})
        yield Mistake(
            "positions-decode-delta",
            "the decoded tokens' positions off by {}",
            shift_decoded,
            Fit(probes, scale="whole", lowest=-scope.length),
            advice="give each decoded token the position after the last, rope delta included",
            rows="decoded",
        )
    if any(map(has_mrope, position_consumers(scope.model))) and "mm_token_type_ids" in scope.inputs:
        ways: dict[tuple[str, str], Callable[[Tensor, Tensor], Tensor]] = {
            ("positions-1d", "the rows counted through"): lambda ids, rows: rows.expand_as(ids),
            ("positions-hw-swapped", "height and width swapped"): lambda ids, _: ids[[0, 2, 1]],
            ("positions-after-image", "text resumed after all placeholders"): flat_after_images,
        }
        for (cause, words), edit in ways.items():
            yield Mistake(cause, f"{words} in the positions", editing(edit), rows="from-image")


def _pixels(scope: Scope) -> Tensor | None:
    is_open = not scope.port_has_pixels and vision_tower(scope.model) in scope.entered
    return scope.inputs.get("pixel_values") if is_open else None


def _in_pixels(scope: Scope, cause: str, words: str, edit: Callable[[Tensor], Tensor]) -> Mistake:
    def apply(edits: Edits, _: float) -> None:
        edits.argument(
            scope.model, "pixel_values", lambda x: edit(x.float()).reshape(x.shape).to(x)
        )

    return Mistake(cause, words, apply, rows="from-image")


def _by_channel(pixels: Tensor) -> Tensor:
    """[images or patches, 3, values]"""
    if pixels.ndim == 2:
        return pixels.unflatten(1, (3, -1))
    return pixels.flatten(-2).reshape(-1, 3, pixels.shape[-2] * pixels.shape[-1])


def colours(scope: Scope) -> Iterator[Mistake]:
    def columns(name: str) -> Iterator[Tensor]:
        return (
            torch.tensor(x, device=scope.model.device)[:, None] for x in _NORMALISATIONS[name][1:]
        )

    def levels(name: str, x: Tensor) -> Tensor:
        mean, std = columns(name)
        return (_by_channel(x) * std + mean) * 255

    def normalised(name: str, values: Tensor) -> Tensor:
        mean, std = columns(name)
        return (values / 255 - mean) / std

    pixels = _pixels(scope)
    if pixels is None or (pixels.shape[1] % 3 if pixels.ndim == 2 else pixels.shape[-3] != 3):
        return
    # The golden's own is the one that turns its values back into whole levels.
    sample = _by_channel(pixels)[:64, :, :256].flatten(1)

    def gap(name: str) -> float:
        values = levels(name, sample)
        return float((values - values.round().clamp(0, 255)).abs().mean())

    own = min(_NORMALISATIONS, key=gap)
    yield _in_pixels(
        scope, "bgr", "red and blue swapped", lambda x: normalised(own, levels(own, x).flip(1))
    )
    for name, (cause, *_) in _NORMALISATIONS.items():
        if name != own:
            edit = partial(lambda name, x: normalised(name, levels(own, x)), name)
            yield _in_pixels(scope, cause, f"{name} as the pixels' mean and std", edit)
    words = "the pixels not divided by 255"
    yield _in_pixels(
        scope, "missing-rescale", words, lambda x: normalised(own, 255 * levels(own, x))
    )


def order(scope: Scope) -> Iterator[Mistake]:
    def reordered(index: Tensor, x: Tensor) -> Tensor:
        return x.reshape(len(index), -1)[index]

    def by_image(sizes: list[int], x: Tensor) -> Tensor:
        return torch.cat(x.split(sizes)[::-1])

    pixels = _pixels(scope)
    if pixels is None:
        return
    if "image_grid_thw" in scope.inputs:
        sizes = scope.inputs["image_grid_thw"].prod(1).tolist()
        if len(sizes) > 1:
            yield _in_pixels(scope, "image-order", "the images reversed", partial(by_image, sizes))
        return
    if pixels.ndim < 4:
        return
    count = math.prod(pixels.shape[:-3])
    index = torch.arange(count)
    orders = {("image-order", "the images reversed"): index.flip(0)} if count > 1 else {}
    if count > 2:
        orders["tile-order", "the thumbnail before the tiles"] = index.roll(1)
        orders["tile-order", "the thumbnail after the tiles"] = index.roll(-1)
    for rows in (rows for rows in range(2, count - 1) if (count - 1) % rows == 0):
        tiles = index[:-1].view(rows, -1).T.flatten()
        words = f"the {rows} rows of tiles listed column by column"
        orders["tile-order", words] = torch.cat([tiles, index[-1:]])
        orders["tile-order", f"{words}, after the thumbnail"] = torch.cat([index[:1], tiles + 1])
    for (cause, words), chosen in orders.items():
        yield _in_pixels(scope, cause, words, partial(reordered, chosen))
    for axis, words in ((-2, "upside down"), (-1, "mirrored")):
        yield _in_pixels(scope, "flipped", f"the picture {words}", partial(torch.flip, dims=[axis]))
