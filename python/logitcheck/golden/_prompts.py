"""Prompts: those of a file, and those that are used when none are given."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import remote
from .._errors import Error

# A wrong rotary base or scaling barely moves the first few positions, so one prompt is long:
# about 600 tokens, which still fits a context of 1024. Its end refers back to its start.
LONG_TEXT = " ".join(
    [
        "The keeper of the lighthouse at Cape Marrow wrote one line in her log every evening.",
        *(
            f"On day {day} the wind came from the {wind}, and {day * 7 % 11 + 2} {vessels} "
            "passed the point before dark."
            for day, (wind, vessels) in enumerate(
                (
                    (wind, vessels)
                    for vessels in ("ferries", "yachts", "barges", "tankers", "canoes", "tugs")
                    for wind in ("north", "east", "south", "west", "hills")
                ),
                start=1,
            )
        ),
        "Years later, people still read the log of the lighthouse at Cape",
    ]
)

TEXT_PROMPTS = ("I love to", "Today is a", "What is the", LONG_TEXT)
IMAGE_PROMPT = "Describe this image"
VIDEO_PROMPT = "Describe this video"


@dataclass(frozen=True)
class Prompt:
    text: str
    apply_chat_template: bool
    image_paths: tuple[str, ...] = ()
    video_paths: tuple[str, ...] = ()
    is_default: bool = False  # one of the text prompts that are used when none are given


def _media(entry: dict[str, Any], kind: str, folder: str) -> tuple[str, ...]:
    given = entry.get(f"{kind}s", entry.get(kind)) or []
    paths = [given] if isinstance(given, str) else given
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise ValueError(f'"{kind}s" must be a list of paths')
    return tuple(path if "://" in path else os.path.join(folder, path) for path in paths)


def _prompt_of(entry: Any, chat: bool, folder: str) -> Prompt:
    entry = entry if isinstance(entry, dict) else {"prompt": entry}
    text = entry.get("prompt", entry.get("text"))
    if not text or not isinstance(text, str):
        raise ValueError('it needs a "prompt" that is text')
    for key in entry.keys() - {"image", "images", "video", "videos"}:
        # Other keys are the user's own, but a picture must not be dropped in silence.
        if key.lower().startswith(("image", "img", "video")):
            raise ValueError(f'"{key}" is not known; media are "images" and "videos"')
    images, videos = (_media(entry, kind, folder) for kind in ("image", "video"))
    # Only the template knows the model's placeholders.
    chat = entry.get("chat", chat or bool((images or videos) and "<" not in text))
    if not isinstance(chat, bool):
        raise ValueError('"chat" must be true or false')
    return Prompt(text, chat, images, videos)


def read_prompts(path: str, chat: bool) -> tuple[Prompt, ...]:
    """One JSON value on each line. Media are found from the file's own folder."""
    prompts = []
    for number, line in enumerate(Path(remote.fetch(path)).read_bytes().splitlines(), start=1):
        try:
            if text := line.decode("utf-8-sig").strip():
                prompts.append(_prompt_of(json.loads(text), chat, os.path.dirname(path)))
        except ValueError as error:
            raise Error(f"{path}: line {number}: {error}") from error
    if not prompts:
        raise Error(f"{path} holds no prompt")
    return tuple(prompts)
