"""Reads a prompt's pictures and videos."""

from __future__ import annotations

import hashlib
import sys
from functools import partial
from importlib.util import find_spec
from typing import Any

from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from transformers.video_utils import load_video

from .._errors import Error
from .._text import visible


def digest_of(path: str) -> str:
    with open(path, "rb") as file:
        digest = hashlib.sha256()
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _warn(path: str, text: str) -> None:
    print(f"warning: {visible(path)} {text}", file=sys.stderr)


def _is_see_through(image: Image.Image) -> bool:
    return image.convert("RGBA").getchannel("A").getextrema() != (255, 255)


def read_image(path: str, applies_exif: bool) -> Image.Image:
    """As RGB. It warns where engines would read the file otherwise."""
    try:
        with Image.open(path) as image:
            if (orientation := image.getexif().get(ExifTags.Base.Orientation, 1)) != 1:
                done = "applied" if applies_exif else "ignored (--exif applies it)"
                _warn(
                    path, f"has EXIF orientation {orientation}, which was {done}; vLLM applies it"
                )
            if image.has_transparency_data and _is_see_through(image):
                _warn(path, "has transparency, which was dropped; vLLM blends it onto white")
            return (ImageOps.exif_transpose(image) if applies_exif else image).convert("RGB")
    except UnidentifiedImageError:
        raise Error(f"{path} is not an image") from None
    except OSError as error:
        raise Error(f"{path}: {error}") from error


def read_video(path: str, video_processor: Any) -> tuple[Any, Any]:
    """The frames that the processor would keep, and what it needs to know of their times."""
    if find_spec("av") is None:
        raise Error("--video-paths needs PyAV: pip install 'logitcheck[golden]'")
    keeps_all = not video_processor.do_sample_frames
    choose = None if keeps_all else partial(_sample, video_processor)
    try:
        frames, metadata = load_video(path, backend="pyav", sample_indices_fn=choose)
    except Exception as error:
        raise Error(f"{path} cannot be read as a video: {error}") from error
    return frames, metadata


def _sample(video_processor: Any, metadata: Any, **_: Any) -> Any:
    return video_processor.sample_frames(metadata)
