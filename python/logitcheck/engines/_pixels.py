"""Brings an engine's pixels into the form that the reference takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import Error
from .._views import is_torch

_Array = NDArray[Any]


def _as_numpy(array: Any) -> _Array:
    if is_torch(array):
        array = array.cpu().float() if array.is_floating_point() else array.cpu()
    return np.asarray(array)


def _normalised(pixels: _Array, settings: dict[str, Any]) -> _Array:
    """An engine may hand its model bytes. Its layers then show whether it scales them so."""
    if pixels.dtype != np.uint8:
        return pixels
    size = pixels.shape[-1] // 3 if pixels.ndim == 2 else pixels.shape[-2] * pixels.shape[-1]
    levels = pixels.reshape(-1, 3, size) * settings["rescale_factor"]
    mean, spread = (np.reshape(settings[key], (-1, 1)) for key in ("image_mean", "image_std"))
    return np.asarray((levels - mean) / spread, np.float32).reshape(pixels.shape)


def _as_patches(planes: _Array, settings: dict[str, Any]) -> tuple[_Array, list[int]]:
    """Qwen's layout, and its grid: blocks of patches, each with a copy for every frame."""
    patch, merge = settings["patch_size"], settings["merge_size"]
    rows, columns = planes.shape[1] // patch, planes.shape[2] // patch
    frames = np.stack([planes] * settings["temporal_patch_size"], 1)
    blocks = frames.reshape(3, -1, rows // merge, merge, patch, columns // merge, merge, patch)
    return blocks.transpose(2, 5, 3, 6, 0, 1, 4, 7).reshape(rows * columns, -1), [1, rows, columns]


def in_reference_form(
    given: _Array | Sequence[_Array], golden: _Array, settings: dict[str, Any]
) -> dict[str, _Array]:
    """From that form, from [..., 3, height, width], or from a list of such pictures. Nothing, where
    the way from pictures to the reference's layout is not known."""
    parts = [_as_numpy(x) for x in (given if isinstance(given, (list, tuple)) else [given])]
    parts = [_normalised(part, settings) for part in parts]
    if not all(part.ndim > 2 and part.shape[-3] == 3 for part in parts):
        if any(part.ndim < 2 or part.shape[-1] != golden.shape[-1] for part in parts):
            raise Error(f"pixel_values is {parts[0].shape}, and the reference's {golden.shape}")
        return {"pixel_values": np.concatenate(parts)}
    pictures = [picture for part in parts for picture in part.reshape(-1, *part.shape[-3:])]
    if "temporal_patch_size" in settings:
        patches, grids = zip(*(_as_patches(x, settings) for x in pictures), strict=True)
        return {"pixel_values": np.concatenate(patches), "image_grid_thw": np.array(grids)}
    if golden.ndim < 4 or len({picture.shape for picture in pictures}) > 1:
        return {}
    shape = (*[1] * (golden.ndim - 4), -1, *pictures[0].shape)
    return {"pixel_values": np.stack(pictures).reshape(shape)}
