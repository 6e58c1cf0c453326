"""pixel_values and position ids."""

import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_size_t
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._dump import Dump, dumps_of, read_tokens, token_source, tokens_in
from ._errors import Error
from ._locations import Location, local_input, local_model
from ._sides import Keeper
from ._trees import is_case_list
from ._views import integers, on_host


def _choice(name: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise Error(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def _describe_image(image: Any, kept: Keeper) -> _native.Image:
    if isinstance(image, (str, os.PathLike)):
        return _native.Image(path=local_input(image))
    if isinstance(image, (bytes, bytearray, memoryview)):
        encoded = bytes(image)
        return _native.Image(encoded=encoded, encoded_size=len(encoded))
    rgb = np.ascontiguousarray(
        on_host(image.convert("RGB") if hasattr(image, "convert") else image)
    )
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise Error(f"an image must be uint8 [height, width, 3], not {rgb.dtype} {list(rgb.shape)}")
    return _native.Image(rgb=kept.address_of(rgb), height=rgb.shape[0], width=rgb.shape[1])


def preprocess(
    images: Any,
    *,
    model: Location | None = None,
    backend: str | None = None,
    layout: str = "patches",
    min_pixels: int = 0,
    max_pixels: int = 0,
    exif: bool = False,
    video: bool = False,
    fps: float = 0,
    keep_all_frames: bool = False,
    tokens: Any = None,
    threads: int = 0,
) -> Dump:
    """`logitcheck preprocess`, on one or more paths, encoded bytes, Pillow images or RGB arrays."""
    kept = Keeper()
    is_many = isinstance(images, (list, tuple)) or getattr(images, "ndim", 0) == 4
    described = [_describe_image(image, kept) for image in (images if is_many else [images])]
    ids = None if tokens is None else read_tokens(tokens)
    options = _native.PreprocessOptions(
        model=local_model(model),
        backend=_native.USUAL_BACKEND
        if backend is None
        else _choice("backend", backend, _native.IMAGE_BACKENDS),
        layout=_choice("layout", layout, _native.LAYOUTS),
        min_pixels=min_pixels,
        max_pixels=max_pixels,
        exif=exif,
        video=video,
        keep_all_frames=keep_all_frames,
        fps=fps,
        tokens=kept.address_of(ids),
        token_count=0 if ids is None else ids.size,
    )
    inputs = (_native.Image * len(described))(*described)
    arrays = _native.Handle("lc_arrays_free")
    _native.call(
        "lc_preprocess",
        _native.context(threads=threads),
        inputs,
        c_size_t(len(inputs)),
        byref(options),
        byref(arrays),
    )
    return dumps_of(arrays)[0]


def _grids(name: str, grids: Any) -> NDArray[np.int64]:
    values = integers(name, [] if grids is None else grids)
    if values.size and values.shape[-1] != 3:
        raise Error(f"{name} must be [3] or [N, 3], not {list(values.shape)}")
    return values.reshape(-1, 3)


def positions(
    tokens: Any,
    image_grid_thw: Any = None,
    video_grid_thw: Any = None,
    *,
    model: Location | None = None,
    attention_mask: Any = None,
    second_per_grid_ts: Any = None,
) -> Dump:
    """`logitcheck positions`: `position_ids` and `rope_delta` for tokens of shape [T] or [B, T].

    A dump in place of the tokens also gives the other arrays that are left out.
    """
    source = token_source(tokens)
    if is_case_list(source) and len(source) == 1:
        source = source[0]
    if isinstance(source, Mapping):
        if image_grid_thw is None:
            image_grid_thw = source.get("image_grid_thw")
        if video_grid_thw is None:
            video_grid_thw = source.get("video_grid_thw")
            if second_per_grid_ts is None:
                second_per_grid_ts = source.get("second_per_grid_ts")
        if attention_mask is None:
            attention_mask = source.get("attention_mask")
        source = tokens_in(source)
    kept, ids = Keeper(), np.atleast_2d(read_tokens(source))
    images, videos = (
        _grids("image_grid_thw", image_grid_thw),
        _grids("video_grid_thw", video_grid_thw),
    )
    mask = (
        None
        if attention_mask is None
        else np.atleast_2d(integers("attention_mask", attention_mask))
    )
    seconds = None if second_per_grid_ts is None else on_host(second_per_grid_ts).astype(np.float64)
    if ids.ndim != 2 or (mask is not None and mask.shape != ids.shape):
        raise Error("tokens must be [T] or [B, T], and attention_mask the same")
    if seconds is not None and seconds.size != len(videos):
        raise Error(f"second_per_grid_ts has {seconds.size} entries for {len(videos)} videos")
    prompt = _native.Prompt(
        tokens=kept.address_of(ids),
        attention_mask=kept.address_of(mask),
        batch=ids.shape[0],
        length=ids.shape[1],
        image_grids=kept.address_of(images),
        image_count=len(images),
        video_grids=kept.address_of(videos),
        video_count=len(videos),
        seconds_per_grid=kept.address_of(seconds),
    )
    arrays = _native.Handle("lc_arrays_free")
    _native.call("lc_positions", local_model(model), byref(prompt), byref(arrays))
    return dumps_of(arrays)[0]
